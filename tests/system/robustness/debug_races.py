# SPDX-License-Identifier: GPL-2.0
"""Races whose only sign is a read of freed memory. This needs the debug kernel."""

import pytest

from harness.host import DEBUGFS

EXPEDITED = "/sys/kernel/rcu_expedited"
ROUNDS = 30


@pytest.fixture
def node(lab):
    """A node whose grace periods end before a preempted thread runs again."""
    node = lab.nodes[0]
    node.sh(f"echo 1 >{EXPEDITED}")
    yield node
    node.sh(f"echo 0 >{EXPEDITED}")


@pytest.mark.parametrize("file", [[], [f"{DEBUGFS}/qps"]], ids=["dereg_mr", "debugfs"])
def test_qp_is_destroyed_while_rdmavt_iterates_over_it(node, file):
    assert int(node.run("/share/destroy_qps", ROUNDS, *file).stdout) > 0
