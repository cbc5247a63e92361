#!/usr/bin/env bash
# One final score is raised after the fact.
source "$(dirname "$0")/common.sh"
study
rsilab export study --format bundle --uncompressed --out bundle >/dev/null
if_faked edit bundle/events.jsonl '/"assess\/recursive\/0"/s/"scores":\[/"scores":[1/'
rsilab report bundle
