#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# run.sh [SECONDS]: run all of the fuzzers at once, for that long and from a new
# seed. With no argument, a brief run that is the same each time.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../../tools/build/lib.sh"

declare -A brief_runs=([device]=5000 [cable]=4000 [switch]=30000 [rules]=10000)
sanitizers=(ASAN_OPTIONS=quarantine_size_mb=32 UBSAN_OPTIONS=print_stacktrace=1)
seconds=${1-}
[[ $# == 0 || ($# == 1 && $seconds =~ ^[1-9][0-9]{0,7}$) ]] ||
	die "usage: run.sh [SECONDS], with 1 to 99999999 seconds"

# start NAME: the fuzzer keeps its own time; entry.c says why.
start() {
	local length=(-seed=1 "-runs=${brief_runs[$1]}")

	[[ -z $seconds ]] || length=("--seconds=$seconds")
	"${in_root[@]}" env "${sanitizers[@]}" \
		"$work/$1" "${length[@]}" -timeout=0 -report_slow_units=999999999 \
		-max_len=1024 -len_control=0 -use_cmp=0 -use_memmem=0 -print_funcs=0 \
		-print_final_stats=1 "-artifact_prefix=$work/$1-" >"$work/$1.log" 2>&1 &
}

summarize() {
	awk -v name="$1" '
		/^INFO: Seed:/ { seed = $3 }
		/^#[0-9]+.* cov: / { edges = $4 }
		/^stat::number_of_executed_units:/ { runs = $2 }
		/^stat::cpu_seconds:/ { cpu = $2 }
		END {
			printf "%-7s %9d runs %6.0f CPU seconds %5d edges  seed %s\n",
				name, runs, cpu, edges, seed
		}' "$work/$1.log"
}

# CI keeps no files, but the report has a short input in base64.
report_finding() {
	echo "FAILED $1"
	grep -av '^#[0-9]' "$work/$1.log"
	echo "to repeat it: tools/build/enter.sh check $work/$1" "$work/$1"-*
}

clean_up() {
	jobs -pr | xargs -r kill
	((failed)) || rm -rf "$work"
}

use_root check "$top"
work=$(mktemp -d "$cache/work/fuzz.XXXXXX")
failed=0
trap clean_up EXIT
"${in_root[@]}" make -s -j "$(nproc)" -C "$top/tests/fuzz" O="$work"

declare -A pids
for name in "${!brief_runs[@]}"; do
	start "$name"
	pids[$name]=$!
done
for name in "${!pids[@]}"; do
	if wait "${pids[$name]}"; then
		summarize "$name"
	else
		failed=$((failed + 1))
		report_finding "$name"
	fi
done
echo "$((${#pids[@]} - failed)) passed, $failed failed"
((!failed))
