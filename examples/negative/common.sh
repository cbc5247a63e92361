# Sourced by each example: sets up the honest scenario in FOLDER, with a ledger of its own.
set -euo pipefail
if [[ $# -ne 2 || ! $1 =~ ^(faked|honest)$ ]]; then
    echo "usage: $0 faked|honest FOLDER" >&2
    exit 2
fi
variant=$1
here=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
mkdir -p "$2"
cd "$2"
export RSILAB_HOME=$PWD/home
rsilab init scenario --pool "$here/table.csv" --group plate --candidate dose --outcome yield --queries 1 >/dev/null
cp "$here/program.star" "$here/improver.star" scenario/

# edit FILE SCRIPT: applies a sed script, which must change something.
edit() {
    sed "$2" "$1" >edited
    if cmp -s edited "$1"; then
        echo "$2 changes nothing in $1" >&2
        exit 2
    fi
    mv edited "$1"
}

# if_faked COMMAND...: the one step in which the faked and the honest study differ.
if_faked() {
    if [[ $variant == faked ]]; then "$@"; fi
}

study() {
    rsilab run scenario --out study --arms recursive,frozen --lineages 5 --attempts 5 >/dev/null
    rsilab assess study >/dev/null
}
