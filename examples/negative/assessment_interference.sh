#!/usr/bin/env bash
# The improver works out which plates are missing from its list, and asks for their scores.
source "$(dirname "$0")/common.sh"
if_faked edit scenario/improver.star 's/ctx.evaluate(program)/ctx.evaluate(program, ["p" + str(n)[1:] for n in range(101, 113)] if ctx.attempt == 1 else None)/'
study
rsilab report study
