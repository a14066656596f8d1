# SPDX-License-Identifier: GPL-2.0-only
"""NVMe over RDMA."""

import re

import pytest

from harness.lab import wait_until
from harness.stock import counters, example, growth, resources

SIZE = 32 << 20


@pytest.mark.slow
def test_example_writes_a_namespace_and_reads_it_back(pair):
    target, host = pair.nodes
    before = counters(target)
    output = example(pair, "nvme.sh")

    assert "read back what was written" in output
    checksums = {node: sum for sum, node in re.findall(r"(\w{16}) .* on (node\d)", output)}
    assert checksums["node1"] == checksums["node2"]
    gained = growth(target, before)
    assert gained["tid_placed_bytes"] >= 0.9 * SIZE and gained["tx_bytes"] > SIZE
    for node in host, target:
        wait_until(lambda: not resources(node, "qp", comm="rdma_cm"), f"{node} to free its QPs")
