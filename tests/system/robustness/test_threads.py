# SPDX-License-Identifier: GPL-2.0
"""Threads that share QPs and a CQ. The debug kernel's tests and the soak run them on two CPUs."""

from random import Random

import pytest

from harness.load import REPEATS, SEED, assert_traffic_works
from harness.threads import busy_threads


@pytest.mark.slow
def test_threads_move_exact_data_under_loss_until_killed(lab, rig):
    random = Random(SEED)
    for host in rig.hosts:
        rig.fault(host, "drop", dir="tx", rate="0.002", seed=random.randrange(1, 1 << 30))
    for _ in range(REPEATS):
        with busy_threads(lab.nodes, random):
            pass
    rig.clear_faults()
    assert_traffic_works(rig)
