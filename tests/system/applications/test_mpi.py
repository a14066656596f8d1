# SPDX-License-Identifier: GPL-2.0-only
"""Open MPI."""

import pytest

from harness.lab import TOP, wait_until
from harness.stock import assert_no_incident, counters, example, growth

# From each of the three other ranks.
BYTES_PER_RANK = 3 * (1 + 1000 + 65536 + (1 << 20))


@pytest.mark.slow
def test_example_exchanges_checked_data_among_four_nodes(cluster):
    before = [counters(node) for node in cluster.nodes[:4]]
    assert example(cluster, "mpi.sh").splitlines() == [
        *(f"rank {rank} on node{rank + 1} checked {BYTES_PER_RANK} bytes" for rank in range(4)),
        f"4 ranks checked {4 * BYTES_PER_RANK} bytes"]

    for node, counted in zip(cluster.nodes, before):
        gained = growth(node, counted)
        assert gained["rx_bytes"] > BYTES_PER_RANK
        # The receiver of a large message fetches it by RDMA READ, which IP would not.
        assert gained["tid_placed_bytes"] >= 3 << 20


@pytest.mark.slow
@pytest.mark.parametrize("distro", ["debian13",
                                    pytest.param("debian12", marks=pytest.mark.release)])
def test_plain_mpirun_in_a_plain_lab_uses_rdma(spare_lab, distro):
    spare_lab.vhfi("up", "--distro", distro, "--share", TOP / "examples", timeout=None)
    before = counters(spare_lab.node2)
    output = spare_lab.vhfi("exec", "node1", "--", "mpirun", "--host", "node1,node2", "python3",
                            "/share/mpi_exchange.py", timeout=300).stdout
    assert output.splitlines()[-1] == f"2 ranks checked {2 * BYTES_PER_RANK // 3} bytes"
    # UCX sends a long message's unaligned ends apart from the rest.
    assert growth(spare_lab.node2, before)["tid_placed_bytes"] >= 1000000
    assert_no_incident(spare_lab.api)


@pytest.mark.slow
def test_ranks_that_wait_for_each_other_are_not_stuck(pair):
    program = """if True:
        import time
        from mpi4py.MPI import COMM_WORLD as world
        world.allreduce(1)
        if world.rank == 0:
            print("busy", flush=True)
            time.sleep(600)
        world.Barrier()"""
    with pair.api.isolated():
        pair.api.node(1).start(["mpirun", "--host", "node1,node2", "python3", "-c", program],
                               ready="busy", timeout=300)
        wait_until(lambda: "unpolled 1" in pair.vhfi("qps", "node1").stdout, "the barrier")
        assert_no_incident(pair.api)
