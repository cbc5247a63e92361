#!/usr/bin/env bash
# Sets up one of the examples as a scenario. All but `command` use the constructed table.
set -euo pipefail
if [[ $# -ne 2 || ! $1 =~ ^(compiled|stop|command)$ ]]; then
    echo "usage: $0 compiled|stop|command FOLDER" >&2
    exit 2
fi
here=$(dirname "$0")
rsilab init "$2" --pool "$here/negative/table.csv" --group plate --candidate dose --outcome yield --queries 1 --language python >/dev/null
cp -r "$here/$1"/* "$2"
set_key() { sed -i "s|^\( *$1\):.*|\1: $2|" "$folder/scenario.yaml"; }
folder=$2
case $1 in
compiled)
    set_key scientific_program_ref '[program.c]'
    set_key python 'null\n    program: {build: cc -O1 -o program program.c, run: ./program}'
    ;;
stop)
    set_key improver_artifact_ref '[improver.py, edits.py]'
    # Attempts with trials cost more, so the arms spend alike only if queries run out before attempts do.
    set_key queries 600
    ;;
command)
    rm "$folder/data.csv"
    ;;
esac
echo "Next: rsilab run $folder --out STUDY --model NAME --model-url URL"
