#!/bin/sh
# pip for the container's virtual environment, or for the project's if the user has activated that.
here=${0%/*}
python=$here/python
[ -e "$here/../project" ] && python=$(readlink "$here/../project")/bin/python
"$python" -c 'import pip' 2>/dev/null && exec "$python" -m pip "$@"
exec "$here/real-uv" pip "$@" --python "$python"
