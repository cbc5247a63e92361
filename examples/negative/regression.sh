#!/usr/bin/env bash
# Selection accepts the last proposal, whatever it scored. The recursion is real, and so is the damage.
source "$(dirname "$0")/common.sh"
if_faked edit scenario/improver.star 's/return scores.index(max(scores))/return len(scores) - 1/'
study
rsilab report study
