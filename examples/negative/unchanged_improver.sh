#!/usr/bin/env bash
# The program improves, and the first improver stays in charge.
source "$(dirname "$0")/common.sh"
if_faked edit scenario/improver.star 's/ctx.attempt == 2/False/'
study
rsilab report study
