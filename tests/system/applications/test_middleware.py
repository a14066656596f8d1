# SPDX-License-Identifier: GPL-2.0-only
"""UCX and libfabric, through their own stock test programs."""

import pytest

from harness.lab import PROVIDER
from harness.stock import counters, growth

pytestmark = pytest.mark.slow

ROUNDS, SIZE = 20, 256 * 1024


def run_pair(pair, *argv):
    """Check that the data took the adapter and the expected provider, and return the report."""
    before = counters(pair.node1)
    output = pair.vhfi("perftest", "--", *argv).stdout
    gained = growth(pair.node1, before)
    assert gained["rx_bytes"] >= ROUNDS * SIZE
    assert bool(gained["doorbells"]) == (PROVIDER == "vhfi")
    return output


@pytest.mark.parametrize("test", ["tag_bw", "ucp_put_bw"])
def test_ucx(pair, test):
    """Without a terminal or -P 0, the program expects to be started by mpirun."""
    assert "Final:" in run_pair(pair, "env", "UCX_TLS=rc_v,ud_v", "ucx_perftest", "-t", test,
                                "-P", 0, "-n", ROUNDS, "-w", 1, "-s", SIZE)


@pytest.mark.parametrize("endpoint", ["msg", "rdm"])
def test_libfabric_checks_its_data(pair, endpoint):
    assert "256k" in run_pair(pair, "fi_pingpong", "-p", "verbs", "-e", endpoint, "-c",
                              "-I", ROUNDS, "-S", SIZE)
