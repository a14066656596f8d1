# SPDX-License-Identifier: GPL-2.0
"""A peer reaches only what it was granted. The rig checks every byte of the rest."""

from dataclasses import replace

import pytest

from harness.host import DEBUGFS
from harness.kernel_client import run_scenario
from harness.tiers import slow_except
from harness.verbs import ALL_ACCESS, KIB, MIB, MTU
from harness.wire import ACCESS_NAK, INVALID_NAK
from harness.work import fetch_add, read, send, write

RECORD = f"{DEBUGFS}/record"
LONG = 68 * KIB
OPERATIONS = {"read": (read, 64), "tid_read": (read, LONG), "write": (write, 64),
              "tid_write": (write, LONG), "atomic": (lambda _, **to: fetch_add(**to), 8)}


def register(span, iova, *pd):
    lkey, rkey, mr = span.block.host.numbers("register", span.addr, span.size, ALL_ACCESS, iova,
                                             *pd)
    return replace(span, addr=iova, lkey=lkey, rkey=rkey, mr=mr)


def deregistered(a, span):
    granted = span.block.host.register(span)
    span.block.host.deregister(granted)
    return granted


def invalidated(a, span):
    granted = a.peer.host.register(span)
    a.run(send(invalidate=granted.rkey))
    return granted


def in_another_pd(a, span):
    return register(span, span.addr, *span.block.host.numbers("pd"))


def before_the_start(a, span):
    return replace(span.block.host.register(span), addr=span.addr - 8)


def past_the_end(a, span):
    return span.block.host.register(span[:-1])


def wrapping(a, span):
    """With the MR at address 0, the sum of offset and length wraps to a place within it."""
    return replace(register(span, 0), addr=2**64 - 8)


# Each function returns a remote span to access. It maps to the cause that the responder records.
VIOLATIONS = {deregistered: "rkey", invalidated: "rkey", in_another_pd: "rkey_pd",
              before_the_start: "range", past_the_end: "range", wrapping: "range"}


def last_drop(host):
    return [line for line in host.get(RECORD).splitlines() if line.startswith("kind drop")][-1]


def assert_refused_and_counted(b, syndrome, counter):
    b.raises("QP_ACCESS_ERR" if syndrome == ACCESS_NAK else "QP_REQ_ERR")
    b.rig.barrier()
    assert b.packets()[-1].syndrome == syndrome
    assert (b.host.counter(counter), b.state) == (1, "ERR")


@pytest.mark.parametrize("violation", slow_except(VIOLATIONS, wrapping),
                         ids=lambda violation: violation.__name__)
def test_access_outside_the_grant_is_refused(request, rig, violation):
    if violation is invalidated:
        request.getfixturevalue("in_kernel")(rig.node2)
    for operation, size in OPERATIONS.values():
        a, b = rig.tid_pair()
        remote = violation(a, b.host.buffer(size))
        rig.forget_traffic()
        a.post(operation(size, remote=remote))
        a.fail("REM_ACCESS_ERR")
        assert_refused_and_counted(b, ACCESS_NAK, "drop_access")
        assert len(b.packets()) == 1
        assert f"cause {VIOLATIONS[violation]} " in last_drop(b.host)


@pytest.mark.slow
@pytest.mark.parametrize("scenario", ["remote_key_zero", "stale_key", "local_invalidate"])
def test_kernel_memory_is_closed_to_every_kind_of_request(rig, client_module, scenario):
    for reads, length in (1, 64), (1, LONG), (0, LONG):
        rig.forget_traffic()
        run_scenario(rig.node1, scenario, probe_reads=reads, probe_length=length)
        assert [rig.node1.counter(name) for name in (
            "drop_access", "access_naks_sent", "tid_placed_bytes", "rx_copied_bytes")] == [
                1, 1, 0, 0]


@pytest.mark.slow
@pytest.mark.parametrize("length", [2**31, 2**32 - MTU, 2**32 - 1], ids=hex)
def test_length_near_the_limit_of_its_field_is_refused(rig, length):
    for request, size in (read, 64), (read, LONG), (write, 2 * MTU), (write, LONG):
        a, b = rig.tid_pair()
        a.fault("drop")
        a.post(request(size, remote=b.host.register(b.host.buffer(size))))
        first = a.await_packets("")[0]
        a.inject(first.changed(length=length, payload=first.payload.ljust(first.size, b"\0")))
        found, = a.host.take(a.cq, a, 1)
        assert found.status.name in ("REM_ACCESS_ERR", "REM_INV_REQ_ERR")
        assert len(b.host.events(1)) == len(b.packets()) == 1
        assert sum(map(b.host.counter, ("drop_access", "drop_length", "drop_invalid"))) == 1


def test_more_reads_than_the_responder_can_hold_are_refused(rig):
    b, a = rig.mute_pair()
    source = b.host.buffer(8 * MIB)
    grant = dict(vaddr=source.addr, rkey=source.rkey)
    # The first takes long enough to answer that all the others have to wait. The 17th is refused.
    packets = source.size // MTU
    a.inject(a.craft("READ_REQUEST", 0, length=source.size, **grant),
             *(a.craft("READ_REQUEST", packets + n, length=8, **grant) for n in range(24)))
    assert_refused_and_counted(b, INVALID_NAK, "drop_invalid")
    assert b.wire()[-2:] == [f"READ_RESPONSE_ONLY {packets + 14}", f"NAK(0x61) {packets + 15}"]


# Each function changes a data packet's fields, using a packet of another transfer to that port.
FORGERIES = {
    "slot": (lambda own, other: dict(kdeth=other.kdeth), "drop_tid_slot"),
    "flow": (lambda own, other: dict(qp=other.qp, psn=other.psn), "drop_tid_slot"),
    "idle_flow": (lambda own, other: dict(qp=own.qp ^ 0x8000), "drop_tid_generation"),
    "generation": (lambda own, other: dict(psn=own.psn ^ 1 << 11), "drop_tid_generation"),
    "slid": (lambda own, other: dict(slid=7), "drop_tid_slot"),
}


@pytest.mark.parametrize("request_, opcode", [(read, "TID_READ_RESP"), (write, "TID_WRITE_DATA")])
def test_tid_data_lands_only_where_its_own_grant_says(rig, request_, opcode):
    pairs = [rig.tid_pair() for _ in range(2)]
    senders = [b if request_ is read else a for a, b in pairs]
    receiver = senders[0].peer.host
    for (a, b), sender in zip(pairs, senders):
        for held in opcode, "TID_WRITE_DATA_LAST":
            sender.fault("hold", held)
        a.post(request_(LONG))
    own, other = (sender.await_packets(opcode)[0].changed(payload=bytes(MTU))
                  for sender in senders)
    rig.barrier()
    for name, (forge, counter) in FORGERIES.items():
        receiver.zero_counters()
        senders[0].inject(own.changed(**forge(own, other)))
        rig.barrier()
        assert (receiver.counter(counter), receiver.counter("tid_placed_bytes")) == (1, 0), name
    receiver.changed.update(receiver.blocks)
    rig.verify()
    rig.clear_faults()
    for a, b in pairs:
        a.finish()


@pytest.mark.parametrize("placed", [0, 3])
def test_key_that_another_qp_invalidates_closes_an_open_tid_write(rig, in_kernel, placed):
    in_kernel(rig.node2)
    a, b = rig.tid_pair()
    other, _ = rig.pair()
    target = b.host.register(b.host.buffer(LONG))
    a.fault("hold", nth=2 + placed, count=LONG // MTU - placed)
    work = a.post(write(LONG, remote=target))
    rig.await_hits(a.host, LONG // MTU - placed)
    other.run(send(invalidate=target.rkey))
    target[:placed * MTU].expect(work.local[0][:placed * MTU].runs)
    rig.release(a.host)
    a.fail("REM_ACCESS_ERR")
    b.raises("QP_ACCESS_ERR")
    rig.barrier()
