#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# test.sh [PART...]: run those parts of the tests, by default the quick tier. docs/testing.md
# describes the parts.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/check/tally.sh
. "$top/tools/check/tally.sh"

parts=(unit quick slow fuzz ci release debug stock vfio-user linux-6.1 linux-latest long-fuzz soak)
long_fuzz_seconds=600

unit_tests() (
	work=$(mktemp -d "$cache/work/unit.XXXXXX")
	trap 'rm -rf "$work"' EXIT
	use_root check "$top"
	"${in_root[@]}" make -s -j "$(nproc)" -C tests/unit O="$work" check
)

# system_tests EXPRESSION [OPTION...]: run the tests whose markers match.
system_tests() {
	/usr/bin/python3 -m pytest -m "$@"
}

run_part() {
	case $1 in
	unit) unit_tests ;;
	quick) system_tests 'not slow and not release' ;;
	slow) system_tests 'slow and not release' ;;
	fuzz) tests/fuzz/run.sh ;;
	ci) .ci/run ;;
	release)
		"$scripts/packages.sh" release &&
			system_tests release --ignore tests/system/robustness/test_soak.py
		;;
	debug) tools/check/debug.sh ;;
	stock)
		VHFI_TEST_PROVIDER=stock system_tests 'not release and not provider' -k 'not soft_roce' \
			tests/system/{applications,rc,tid,verbs,device/test_faults.py}
		;;
	vfio-user)
		VHFI_TEST_ATTACH=vfio-user system_tests 'not release and not builtin' -k 'not soft_roce' \
			tests/system/verbs/test_conformance.py tests/system/device/test_{faults,capture}.py \
			tests/system/{rc/test_rc,tid/test_tid}_recovery.py \
			tests/system/robustness/test_{fatal_errors,outages}.py
		;;
	linux-*) VHFI_TEST_KERNEL=${1#linux-} system_tests 'not release' -k 'not on_soft_roce' ;;
	long-fuzz) tests/fuzz/run.sh $long_fuzz_seconds ;;
	soak) tests/soak.sh ;;
	esac
}

(($#)) || set -- unit quick
for part; do
	[[ " ${parts[*]} " == *" $part "* ]] || die "no part '$part'; choose from ${parts[*]}"
done

"$scripts/packages.sh" test
cd "$top"
for part; do
	say "testing: $part"
	tally run_part "$part"
done
report_tally
