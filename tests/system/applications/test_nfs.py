# SPDX-License-Identifier: GPL-2.0-only
"""NFS/RDMA. node1 serves and node2 mounts, as in the example."""

import re
import struct
import time
from contextlib import contextmanager

import pytest

from harness.lab import wait_until
from harness.stock import (PROGRAM_TIMEOUT, assert_no_incident, counters, example, fault_hits,
                           finish, growth, resources, tracing)
from harness.verbs import KIB

SIZE = 256 << 20
EXAMPLE_SIZE = 16 << 20
ORIGINAL, ON_CLIENT, ON_SERVER = "/run/original", "/mnt/nfs/file", "/srv/nfs/file"
WRITE = ["dd", f"if={ORIGINAL}", f"of={ON_CLIENT}", "bs=1M", "conv=fsync"]


def checksum(node, path):
    return node.sh(f"xxh64sum <{path}", timeout=PROGRAM_TIMEOUT).stdout


def make_original(client, size):
    """Random data is slow to make, so a block repeats. Its odd length shows misplaced pages."""
    block = 1000003
    client.sh(f"""head -c {block} /dev/urandom >/run/block
        cat {" /run/block" * (size // block + 1)} >{ORIGINAL}
        truncate -s {size} {ORIGINAL}
        rm /run/block""")
    return checksum(client, ORIGINAL)


def assert_stored_and_read_back(pair, expected):
    assert checksum(pair.node1, ON_SERVER) == expected
    pair.node2.sh("echo 1 >/proc/sys/vm/drop_caches")
    assert checksum(pair.node2, ON_CLIENT) == expected


def connections(node):
    return resources(node, "qp", comm="rdma_cm")


def registers_long_segments(server):
    """Since Linux 7.0 the server disregards max_sgl_rd."""
    return int(server.run("uname", "-r").stdout.split(".")[0]) < 7


@contextmanager
def mounted(pair, version, *more):
    server, client = pair.nodes
    example(pair, "nfs-mount.sh", "node1-ib", ",".join([f"vers={version}", *more]))
    try:
        options = client.run("findmnt", "-no", "OPTIONS", "/mnt/nfs").stdout.split(",")
        assert {f"vers={version}", "proto=rdma", "hard", f"wsize={1024 * KIB}"} <= set(options)
        yield
        client.run("umount", "/mnt/nfs")
    except BaseException:
        client.run("umount", "--force", "--lazy", "/mnt/nfs", check=False)
        raise
    finally:
        client.run("rm", "-f", ORIGINAL)
        server.run("rm", "-f", ON_SERVER)
    for node in client, server:
        wait_until(lambda: not connections(node), f"{node} to free its QP")


def test_example(pair):
    before = counters(pair.node1)
    began = time.monotonic()
    output = example(pair, "nfs.sh")
    assert_no_incident(pair.api, since=time.monotonic() - began)
    assert "proto=rdma" in output and "read back what was written" in output
    assert re.search(r"done [1-9]\d* READs by TID RDMA", output)
    # The example prints a total, to which earlier tests may have added.
    assert growth(pair.node1, before)["tid_placed_bytes"] >= 0.9 * EXAMPLE_SIZE


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3", "4.2"])
def test_file_crosses_by_tid_rdma_and_is_traced(pair, version):
    server, client = pair.nodes
    expected = make_original(client, SIZE)
    on_server = ["svcrdma_wc_read", "svcrdma_decode_rqst", "svcrdma_post_read_chunk",
                 "svcrdma_post_write_chunk"]
    on_client = ["xprtrdma_post_recv", "xprtrdma_wc_receive"]
    with (mounted(pair, version), tracing(server, "rpcrdma", *on_server) as server_trace,
          tracing(client, "rpcrdma", *on_client) as client_trace):
        before = counters(server)
        client.run(*WRITE, timeout=PROGRAM_TIMEOUT)
        gained = growth(server, before)
        assert_stored_and_read_back(pair, expected)
        events = server_trace.events() | client_trace.events()
        assert len(connections(server)) == len(connections(client)) == 1

    assert set(events) == {*on_server, *on_client}
    assert sum(int(re.search(r"totalbytes=(\d+)", text)[1])
               for text in events["svcrdma_wc_read"]) == SIZE
    # Only a registered segment is read in more than 20 KiB. How many are registered depends on
    # timing, since the server does without an MR while all of its pool is in use.
    mean = gained["tid_placed_bytes"] / gained["tid_reads"]
    assert (mean > 20 * KIB) == registers_long_segments(server)
    assert gained["tid_placed_bytes"] >= 0.9 * SIZE


@pytest.mark.slow
@pytest.mark.parametrize("version, pulled", [("3", "node2"), ("4.2", "node1")])
def test_file_survives_1_percent_loss_and_a_cable_pull(pair, version, pulled):
    server, client = pair.nodes
    expected = make_original(client, SIZE)
    # The client has nothing to send, so only its RPC timeout tells it of the break: 10 s, not 60.
    with mounted(pair, version, "timeo=100"):
        before = counters(server)
        client.qom_set("fault-add", "drop,rate=0.01,seed=7")
        # This stalls the transfer in the middle, however late the pull comes.
        server.qom_set("fault-add", "drop,dir=rx,opcode=TID_READ_RESP,nth=30000,count=1000000")
        writer = client.popen(*WRITE)
        wait_until(lambda: fault_hits(server), "the middle of the file", PROGRAM_TIMEOUT)
        pair.vhfi("cable", "pull", pulled)
        server.qom_set("fault-clear", True)
        wait_until(lambda: growth(server, before)["retry_exceeded"], "the connection to break")
        assert writer.poll() is None
        pair.vhfi("cable", "plug", pulled)
        finish(writer)
        assert_stored_and_read_back(pair, expected)
        # The file takes 65,536 packets each way.
        assert fault_hits(client) > 1000
        client.qom_set("fault-clear", True)


# Only the last READ of a chunk has a completion handler. If an earlier one fails, the server
# sees the last one flushed. A registered chunk has only one.
@pytest.mark.slow
@pytest.mark.parametrize("size", [20 * KIB, 40 * KIB, 128 * KIB])
def test_failed_read_is_traced_and_the_write_recovers(pair, size):
    server, client = pair.nodes
    if size <= 20 * KIB or size > 64 * KIB and registers_long_segments(server):
        event, status = "svcrdma_wc_read_err", "RETRY_EXC_ERR"
    else:
        event, status = "svcrdma_wc_read_flush", "WR_FLUSH_ERR"
    expected = make_original(client, size)
    with mounted(pair, "3"), tracing(server, "rpcrdma", event) as trace:
        server.qom_set("fault-add", "drop,dir=rx,opcode=TID_READ_RESP")
        writer = client.popen(*WRITE)
        assert f"status={status} " in trace.await_event(event)[0]
        server.qom_set("fault-clear", True)
        finish(writer)
        assert_stored_and_read_back(pair, expected)


# RPC-over-RDMA version 1 (RFC 8166). A header is an XID, the version, credits and a type.
XID, NULL_XID, CREDITS = 0x76686669, 0x76686670, 8
RDMA_MSG, RDMA_DONE, RDMA_ERROR = 0, 3, 4
ERR_VERS, ERR_CHUNK = 1, 2
NO_CHUNKS = [0, 0, 0]
# The NULL procedure of NFS version 3, without credentials, and its accepted reply.
NULL_CALL = [NULL_XID, 1, CREDITS, RDMA_MSG, *NO_CHUNKS, NULL_XID, 0, 2, 100003, 3, 0, 0, 0, 0, 0]
NULL_REPLY = [RDMA_MSG, *NO_CHUNKS, NULL_XID, 1, 0, 0, 0, 0]

# The event, the messages, then the first reply's XID and what follows its credits.
MALFORMED = [
    ("short", [[XID, 1]], XID, [RDMA_ERROR, ERR_CHUNK]),
    ("badvers", [[XID, 9, CREDITS, RDMA_MSG, *NO_CHUNKS]], XID, [RDMA_ERROR, ERR_VERS, 1, 1]),
    ("badproc", [[XID, 1, CREDITS, 99, *NO_CHUNKS]], XID, [RDMA_ERROR, ERR_CHUNK]),
    # A Read list that ends within its first segment.
    ("parse", [[XID, 1, CREDITS, RDMA_MSG, 1, 0, 0]], XID, [RDMA_ERROR, ERR_CHUNK]),
    # The server does not answer RDMA_DONE, so the first reply is to the NULL call.
    ("drop", [[XID, 1, CREDITS, RDMA_DONE, *NO_CHUNKS], NULL_CALL], NULL_XID, NULL_REPLY),
]


def first_reply(client, messages):
    texts = [struct.pack(f">{len(words)}I", *words).hex() for words in messages]
    reply = bytes.fromhex(client.run("/share/cm_send", "node1-ib", 20049, *texts).stdout)
    return [word for word, in struct.iter_unpack(">I", reply)]


@pytest.mark.slow
def test_each_malformed_header_fires_its_own_decode_event(pair):
    server, client = pair.nodes
    names = [f"svcrdma_decode_{kind}_err" for kind, *_ in MALFORMED]
    with mounted(pair, "3"), tracing(server, "rpcrdma", *names) as trace:
        for count, (name, (_, messages, xid, rest)) in enumerate(zip(names, MALFORMED), 1):
            reply = first_reply(client, messages)
            assert (reply[0], reply[3:]) == (xid, rest), name
            assert len(trace.await_event(name)) == 1
            assert set(trace.events()) == set(names[:count])

        expected = make_original(client, 1024 * KIB)
        client.run(*WRITE)
        assert_stored_and_read_back(pair, expected)
