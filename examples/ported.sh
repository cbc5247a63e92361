#!/usr/bin/env bash
# Sets up one of the ported systems on the constructed table, ready for `rsilab run FOLDER --model … --model-url …`.
set -euo pipefail
if [[ $# -ne 2 || ! $1 =~ ^(compiled|stop|godel-agent)$ ]]; then
    echo "usage: $0 compiled|stop|godel-agent FOLDER" >&2
    exit 2
fi
here=$(dirname "$0")
rsilab init "$2" --pool "$here/negative/table.csv" --group plate --candidate dose --outcome yield --queries 1 --language python
cp "$here/$1"/* "$2"
set_key() { sed -i "s|^\( *$1\):.*|\1: $2|" "$folder/scenario.yaml"; }
folder=$2
case $1 in
compiled)
    set_key scientific_program_ref '[program.c]'
    set_key python 'null\n    program: {build: cc -O1 -o program program.c, run: ./program}'
    ;;
stop)
    set_key improver_artifact_ref '[improver.py, edits.py]'
    ;;
godel-agent)
    set_key scientific_program_ref '[agent.py, edits.py]'
    set_key improver_artifact_ref '[agent.py, edits.py]'
    set_key pinned '[edits.py]'
    ;;
esac
