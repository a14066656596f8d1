# SPDX-License-Identifier: GPL-2.0-only
"""Open MPI."""

import pytest

from harness.stock import counters, example, growth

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
