#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# debug.sh [brief]: system tests on the debug kernel, with two CPUs a guest, and then a
# scan for leaks. If VHFI_GCOV names a directory, the driver's line counts go there.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/check/tally.sh
. "$top/tools/check/tally.sh"

[[ $* =~ ^(brief)?$ ]] || die "usage: debug.sh [brief]"

run_tests() {
	tally /usr/bin/python3 -m pytest "${@/#/tests/system/}"
}

start_subnet() {
	tools/vhfi exec node1 -- vhfi-opensm &&
		tools/vhfi exec node1 -- vhfi-ipoib && tools/vhfi exec node2 -- vhfi-ipoib
}

run_brief() {
	run_tests 'robustness/test_teardown.py::test_ending_in_mid_transfer[deregister]' \
		'robustness/test_bad_peer.py::test_stream_of_bad_packets_harms_nothing_else[0.1]' \
		verbs/test_qp_states.py::test_srq_resizes_while_messages_arrive \
		robustness/debug_allocations.py::test_call_fails_cleanly
}

run_all() {
	run_tests provider/test_{completions,send_ring,windows}.py \
		provider/test_busy_poll.py::test_page_outlives_the_adapter_in_children_too
	# This kernel is too slow to fill the queues for flows; test_tid_resources.py holds them full.
	run_tests robustness/test_teardown.py::test_ending_in_mid_transfer \
		robustness/test_teardown.py::test_response_that_cannot_be_sent_does_not_keep_its_mr \
		robustness/test_{bad_peer,outages,threads}.py
	run_tests tid rc/test_{rc_errors,rc_recovery,rc_transfer,corners}.py \
		verbs/test_{kernel_verbs,qp_states,unreliable}.py \
		robustness/test_{guards,corrupt_rings}.py
	run_tests verbs/test_conformance.py::test_with_tid_rdma verbs/test_ack_order.py \
		robustness/test_fatal_errors.py::test_halted_device_fails_its_qps_until_a_reset
	run_tests robustness/debug_{allocations,races}.py
	tally start_subnet
	run_tests robustness/test_fatal_errors.py::test_ipoib_outlives_a_bad_packet_on_its_connection
	run_tests applications/test_nfs.py::test_{example,failed_read_is_traced_and_the_write_recovers}
}

# The kernel's files claim to be empty, so tar needs copies.
save_counts() {
	local module node

	module=$("$scripts/module.sh" debug)
	for node in node1 node2; do
		mkdir -p "$VHFI_GCOV/$node"
		cp -r "$module/gcov/." "$VHFI_GCOV/$node"
		# shellcheck disable=SC2016
		tools/vhfi exec $node -- bash -ec 'cd "/sys/kernel/debug/gcov/$1"; mkdir /run/gcov
			find . -name "*.gcda" -exec cp --parents -t /run/gcov {} +
			tar -cC /run/gcov .' bash "$(<"$module/built-in-directory")" </dev/null |
			tar -x --no-same-owner -C "$VHFI_GCOV/$node"
	done
}

"$scripts/packages.sh" test
cd "$top"
work=$(mktemp -d "$cache/work/debug.XXXXXX")
export VHFI_LAB=$work/lab VHFI_TEST_LAB=$work/lab VHFI_TEST_PAIR=$work/lab VHFI_TEST_KERNEL=debug
trap 'tools/vhfi down; rm -f "$work/lab.pcap"' EXIT
tools/vhfi up --distro debian13 --kernel debug --cpus 2 --memory 2G --capture "$work/lab.pcap" --snaplen 128

if [[ $* ]]; then
	run_brief
else
	run_all
fi
run_tests robustness/debug_leaks.py
[[ -z ${VHFI_GCOV-} ]] || save_counts

tools/vhfi down
if ((failed)); then
	say "the guests' logs are in $VHFI_LAB"
else
	trap 'rm -rf "$work"' EXIT
fi
report_tally
