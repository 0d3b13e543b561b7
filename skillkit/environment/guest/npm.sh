#!/bin/sh
# npm, in a container that has been given packages at /node_modules.
npm=$(PATH=${PATH#*"${0%/*}":} command -v npm) || { echo "npm: command not found" >&2 && exit 127; }

verb='' named='' lacking=''
for word; do
    case $verb:$word in
    *:-*) ;;
    :*) verb=$word ;;
    *) named=yes && { [ -d "/node_modules/$word" ] || [ -d "/node_modules/${word%@*}" ] || lacking=yes; } ;;
    esac
done
case $verb in install | i | add | ci) ;; *) exec "$npm" "$@" ;; esac

case $named:$lacking:$npm_config_registry:$PWD in
yes:::* | ::*:/skills/*)
    echo "Nothing to do: the skill's packages are installed already, in /node_modules."
    exit
    ;;
esac
# npm takes the nearest folder that has a node_modules for the project, and the root has one.
[ "$("$npm" prefix "$@" --loglevel=error)" != / ] || mkdir node_modules
exec "$npm" "$@"
