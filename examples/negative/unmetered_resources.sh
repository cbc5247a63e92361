#!/usr/bin/env bash
# With equal attempts, the improver tests ten times as much in the arm where it may edit itself.
source "$(dirname "$0")/common.sh"
if_faked edit scenario/improver.star 's/ctx.evaluate(program)\["mean"\]/max([ctx.evaluate(program, seed = s)["mean"] for s in range(10 if "improver" in ctx.editable else 1)])/'
study
rsilab report study
