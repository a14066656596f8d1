# SPDX-License-Identifier: GPL-2.0
"""Stock perftest. Its server is on node1 and its client on node2."""

import re

import pytest

from harness.stock import counters, growth
from harness.tiers import slow_except

ALL_SIZES = [2**power for power in range(1, 24)]


def rows(lab, *argv):
    """The (bytes, iterations) of each row of the report."""
    # Without -F, perftest withholds its report when a busy host upsets its clock fit.
    report = lab.vhfi("perftest", "--", *argv, "-F").stdout
    return [(int(size), int(count))
            for size, count in re.findall(r"^ *(\d+) +(\d+) +\S", report, re.M)]


def test_plain_ib_read_bw_takes_the_tid_path(lab, rig):
    client = rig.node2
    client.start_trace("vhfi_rc/vhfi_rc_completion")
    assert re.search(r"^ 65536 +5 ", lab.vhfi("perftest", "--", "ib_read_bw", "-n", 5).stdout, re.M)
    assert [event.name for event in client.trace()] == ["vhfi_rc_completion"] * 5
    assert [client.counter(name) for name in (
        "tid_reads", "tid_read_fallbacks", "tid_placed_bytes", "rx_copied_bytes")] == [
        5, 0, 5 * 65536, 0]


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["ib_read_bw", "ib_write_bw", "ib_send_bw"])
def test_bandwidth_tools_run_every_size(lab, tool):
    assert rows(lab, tool, "-a", "-n", 5) == [(size, 5) for size in ALL_SIZES]


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["ib_read_bw", "ib_write_bw", "ib_send_bw"])
def test_bandwidth_tools_run_both_ways(lab, tool):
    before = [counters(node) for node in lab.nodes]
    assert rows(lab, tool, "-b", "-n", 200) == [(65536, 200)]
    for node, counted in zip(lab.nodes, before):
        assert growth(node, counted)["rx_bytes"] >= 200 * 65536


@pytest.mark.slow
@pytest.mark.parametrize("tool", ["ib_read_bw", "ib_write_bw"])
def test_bandwidth_tools_run_64_qps(lab, tool):
    assert rows(lab, tool, "-q", 64, "-n", 20) == [(65536, 64 * 20)]


@pytest.mark.parametrize("tool", slow_except(["ib_read_lat", "ib_write_lat", "ib_send_lat"],
                                             "ib_read_lat"))
def test_latency_tools_run(lab, tool):
    assert rows(lab, tool, "-n", 100) == [(2, 100)]
