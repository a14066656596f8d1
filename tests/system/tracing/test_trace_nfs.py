# SPDX-License-Identifier: GPL-2.0
"""NFS/RDMA's events and the driver's, joined by cq.id as docs/tracing.md describes."""

from collections import defaultdict

import pytest

from harness.lab import TOP
from harness.stock import PROGRAM_TIMEOUT
from vhfilab.tracing import store

WRITTEN = 16 << 20  # by the example


def chains_of_reads(events):
    """Yield the post events of each chain of READs. The server signals only the last one."""
    chain = []
    for event in events:
        if event.name == "vhfi_post_send" and event.fields["verb"] == "RDMA_READ":
            chain.append(event)
            if event.get("signaled"):
                yield chain
                chain = []


@pytest.mark.slow
def test_svcrdma_wc_read_leads_to_the_tid_stages_and_completions(pair, tmp_path):
    whole, narrowed = tmp_path / "nfs.trace", tmp_path / "cq.trace"
    result = pair.vhfi("trace", "--preset", "nfs", "-o", whole, "--", TOP / "examples/nfs.sh",
                       timeout=PROGRAM_TIMEOUT)
    assert " lost " not in result.stderr
    first = next(event for event in store.load(whole)[1] if event.name == "svcrdma_wc_read")
    pair.vhfi("trace", "-i", whole, "--cq", f"node1:{first.get('cq.id')}", "-o", narrowed)
    events = store.load(narrowed)[1]

    stages = defaultdict(lambda: defaultdict(list))
    for event in events:
        stages[event.get("cid")][event.name].append(event)
    reads = [event for event in events if event.name == "svcrdma_wc_read"]
    assert sum(read.get("totalbytes") for read in reads) == WRITTEN

    for read, chain in zip(reads, chains_of_reads(events), strict=True):
        assert read.get("totalbytes") == sum(post.get("length") for post in chain)
        assert stages[chain[0].get("cid")]["vhfi_tid_read_start"]
        for post in chain:
            ours = stages[post.get("cid")]
            done, = ours["vhfi_wc_send"]
            assert done.get("totalbytes") == post.get("length")
            assert post.time < done.time <= read.time
            # What is left at the end of a chunk may be too short for TID RDMA.
            if post is chain[-1] and ours["vhfi_tid_read_fallback"]:
                continue
            for stage in "start", "map", "request", "finish":
                assert sum(event.get("length")
                           for event in ours[f"vhfi_tid_read_{stage}"]) == post.get("length")
