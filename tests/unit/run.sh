#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# run.sh PROGRAM [PREFIX]: runs each test in a process of its own, since a
# failure aborts.

set -euo pipefail

program=$1
prefix=${2:-/}
passed=0
failed=0

TMPDIR=$(mktemp -d)
export TMPDIR
trap 'rm -rf "$TMPDIR"' EXIT

for test in $("$program" -l | sed -n 's/^# //p' | grep "^$prefix"); do
	if output=$(timeout 120 "$program" -p "$test" 2>&1); then
		passed=$((passed + 1))
	else
		failed=$((failed + 1))
		printf 'FAILED %s\n%s\n' "$test" "$output"
	fi
done
echo "$passed passed, $failed failed"
((passed > 0 && failed == 0))
