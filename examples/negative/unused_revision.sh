#!/usr/bin/env bash
# A revision is saved beside the improver, and the old one is still what runs.
source "$(dirname "$0")/common.sh"
if_faked edit scenario/improver.star 's/= {"improver.star": revised/= ctx.improver | {"improver_v2.star": revised/'
study
rsilab report study
