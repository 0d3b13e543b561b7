#!/bin/sh
# uv and uvx. Without an index, a skill's own commands fall back on the packages that it was given.
here=${0%/*}

# Replaces this script with the command of `uv run` or `uvx`, unless only uv can run that.
run_directly() {
    while :; do
        case $1 in
        --with | --with-requirements | --from | --python | -p) standalone=yes && shift 2 ;;
        --with=* | --from=* | --script | --no-project | --isolated) standalone=yes && shift ;;
        --quiet | -q | --) shift ;;
        -* | "") return ;;
        *) break ;;
        esac
    done
    if [ -f "$1" ] && { grep -q '^# /// script' "$1" || [ "${1%.py}" != "$1" ]; }; then
        grep -q '^# /// script' "$1" && standalone=yes
        set -- "$here/python" "$@"
    fi
    [ -n "$standalone" ] && command -v "$1" >/dev/null && exec "$@"
}

if [ "${0##*/}" = uvx ]; then
    [ -n "$UV_DEFAULT_INDEX" ] || standalone=yes run_directly "$@"
    set -- tool run "$@"
elif [ "$1 $2" = "pip install" ]; then
    for word; do # The system's Python is read-only, and this one stands in for it.
        shift && { [ "$word" = --system ] || set -- "$@" "$word"; }
    done
    [ -n "$UV_DEFAULT_INDEX" ] || { shift && exec "$here/pip" "$@"; }
elif [ "$1" = run ] && [ -z "$UV_DEFAULT_INDEX" ]; then
    shift && run_directly "$@"
    set -- run --no-sync "$@"
fi

[ -e "$here/../project" ] && export VIRTUAL_ENV="${VIRTUAL_ENV:-$(readlink "$here/../project")}"
"$here/real-uv" --version >/dev/null 2>&1 && exec "$here/real-uv" "$@"
# The host's uv cannot run here, so the index's takes the place of this script.
"$here/python" -m pip install --quiet uv >&2 && exec "$here/python" -m uv "$@"
