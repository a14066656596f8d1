# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash
#
# Adds up the results of several test runners.

passed=0
failed=0

# count WORDS LINE: the sum of the numbers that stand before those words.
count() {
	grep -oE "[0-9]+ ($1)" <<<"$2" | awk '{ sum += $1 } END { print sum + 0 }' || true
}

# tally COMMAND...: run it and add the counts in its last summary line. One
# that fails without counting a failure, as in a broken build, counts as one.
tally() {
	local log status summary failures

	log=$(mktemp)
	"$@" 2>&1 | tee "$log" && status=${PIPESTATUS[0]} || status=1
	summary=$(grep -aE '^(=+ )?[0-9]+ (passed|failed|error)' "$log" | tail -n 1) || true
	rm "$log"
	failures=$(count 'failed|error' "$summary")
	passed=$((passed + $(count passed "$summary")))
	failed=$((failed + (failures ? failures : status != 0)))
}

report_tally() {
	echo "$passed passed, $failed failed"
	((!failed))
}
