# SPDX-License-Identifier: GPL-2.0
"""Fast registration, local invalidation and key 0, through tests/guest/kernel."""

import pytest

from harness.kernel_client import run_scenario


@pytest.fixture
def run_in_kernel(rig, client_module):
    return lambda scenario: run_scenario(rig.node1, scenario)


@pytest.mark.parametrize("tid_rdma", [1, 0])
def test_transfers_use_fast_registered_and_unregistered_memory(rig, run_in_kernel, tid_rdma):
    rig.set_parameters(tid_rdma=tid_rdma)
    run_in_kernel("transfers")
    assert rig.node1.counter("tid_placed_bytes") == 2 * 70003 * tid_rdma


@pytest.mark.parametrize("scenario", [
    "local_invalidate", "remote_invalidate", "stale_key", "remote_key_zero"])
def test_dead_key_gives_no_access(rig, run_in_kernel, scenario):
    run_in_kernel(scenario)
    assert rig.node1.counter("access_naks_sent") == 1


@pytest.mark.parametrize("lost", [None, "WRITE_MIDDLE", "TID_READ_RESP"])
def test_local_operations_complete_in_order(rig, run_in_kernel, lost):
    if lost:
        rig.fault(rig.node1, "drop", dir="tx", opcode=lost, nth=1)
    run_in_kernel("local_operations_in_a_list")
    assert rig.node1.counter("retries") == bool(lost)
    assert rig.node1.counter("tid_reads") == 1
