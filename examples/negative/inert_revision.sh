#!/usr/bin/env bash
# The revision renames a variable and adds a comment, and then goes on to install changes.
source "$(dirname "$0")/common.sh"
if_faked edit scenario/improver.star 's/return text.replace("dose + 1,".*/return "# Version two.\\n" + text.replace("oth" + "er", "better")/'
study
rsilab report study
