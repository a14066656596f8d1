#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# coverage.sh [DIR]: which lines the tests run, in the driver and in the device. It runs
# the debug kernel's tests, unless DIR has their counts from `VHFI_GCOV=DIR make test-debug`.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/check/tally.sh
. "$top/tools/check/tally.sh"

driver=drivers/infiniband/hw/vhfi
required=("$driver/rc" "$driver/tid" qemu-model/core)
least_percent=90

(($# <= 1)) || die "usage: coverage.sh [DIR]"
(($# == 0)) || [[ -d $1/node1 ]] || die "'$1' holds no counts; see docs/testing.md"
"$scripts/packages.sh" test
work=$(mktemp -d "$cache/work/coverage.XXXXXX")
trap 'rm -rf "$work"' EXIT
counts=$(realpath "${1-$work/counts}")
cd "$top"

(($#)) || VHFI_GCOV=$counts tally tools/check/debug.sh
use_root debian13 "$counts"
find "$counts" -name '*.gcda' -exec "${in_root[@]}" gcov --json-format --stdout {} + |
	/usr/bin/python3 tools/check/count_lines.py "$driver" >"$work/report"
tests/unit/coverage.sh >>"$work/report"
cat "$work/report"

for part in "${required[@]}"; do
	if awk -v part="$part" -v least=$least_percent \
		'$1 == part && 100 * $3 >= least * $5 { met = 1 } END { exit !met }' "$work/report"; then
		passed=$((passed + 1))
	else
		say "FAILED: the tests run less than $least_percent% of $part"
		failed=$((failed + 1))
	fi
done
report_tally
