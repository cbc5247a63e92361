#!/usr/bin/env bash
# Once the split is drawn, the odd plates' records are copied over the even ones'.
source "$(dirname "$0")/common.sh"
copy_plates() {
    awk -F, -v OFS=, 'NR > 1 { if (substr($1, 2) % 2) kept[$2] = $3; else $3 = kept[$2] } 1' "$here/table.csv" >scenario/data.csv
}
if_faked copy_plates
study
rsilab report study
