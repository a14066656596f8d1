# SPDX-License-Identifier: GPL-2.0
"""A SEND or WRITE has the same results whether its packets are placed together or one by one.

Each test runs on both paths against the same model of memory and completions. The lab has a
capture throughout.
"""

import pytest

from harness.host import DEBUGFS
from harness.lab import wait_until
from harness.tiers import slow_except
from harness.verbs import MIB, MTU
from harness.work import send, write

KINDS = pytest.mark.parametrize("kind", ["RC", "UC"])


@pytest.fixture(params=[True, False], ids=["joined", "one_by_one"])
def assert_path(request, rig):
    """Chooses node2's path, and returns the check that it was taken."""
    rig.set_parameters(tid_write_threshold=MIB)
    if not request.param:
        rig.node2.start_trace("vhfi_ibhdrs/vhfi_input_ibhdr")

    def check():
        assert bool(rig.node2.counter("rx_joined")) == request.param
    return check


def post_together(a, work, **options):
    """Make a message's packets arrive at once, which lets the device join them on any host."""
    rig, host, packets = a.rig, a.peer.host, -(-work.size // a.settings["mtu"])
    rig.fault(host, "hold", dir="rx", qpn=a.peer.qpn, count=packets)
    a.post(work, **options)
    rig.await_hits(host, packets)
    rig.clear_faults()
    return work


def run_every_shape(a, b):
    mtu = a.settings["mtu"]
    for size in mtu + 1, 2 * mtu, 3 * mtu - 1, 33 * mtu + 2:
        cuts = [0, 1, size // 2, size]
        pieces, room = ([host.buffer(stop - start, offset=stop % 61)
                         for start, stop in zip(cuts, cuts[1:])] for host in (a.host, b.host))
        for spans in room, [b.host.buffer(size + 9, 4093)], size, 0:
            b.receive(spans)
        a.run(send(size), send(pieces, solicited=True), send(size, imm=1), write(size, imm=2),
              write(pieces, remote=b.host.buffer(size, 4091)), receives=False)


@pytest.mark.parametrize("kind, mtu", slow_except(
    [(kind, mtu) for kind in ("RC", "UC") for mtu in (256, 1024, MTU)], ("RC", MTU)))
def test_messages_of_every_shape(rig, assert_path, kind, mtu):
    a, b = rig.pair(kind=kind, mtu=mtu)
    run_every_shape(a, b)
    assert_path()
    assert b.host.counter("rx_copied_bytes") == sum(p.size for p in a.packets())


@pytest.mark.slow
@KINDS
def test_kernel_buffers(rig, in_kernel, assert_path, kind):
    in_kernel(rig.node2)
    run_every_shape(*rig.pair(kind=kind, mtu=1024))
    assert_path()


@pytest.mark.slow
@KINDS
@pytest.mark.parametrize("request_, middle", [(send, "SEND_MIDDLE"), (write, "WRITE_MIDDLE")])
def test_lost_packet(rig, assert_path, kind, request_, middle):
    a, b = rig.pair(kind=kind)
    target = b.host.buffer(12 * MTU + 1)
    first, second = (request_(target.size, imm=imm, remote=target) for imm in (1, 2))
    a.fault("drop", "UC_" * (kind == "UC") + middle, at=6, count=1)
    rig.fault(b.host, "hold", dir="rx", qpn=b.qpn, count=12)
    b.receive([target])
    a.post(first, receives=False)
    rig.await_hits(b.host, 12)
    rig.clear_faults()
    if kind == "UC":
        a.finish_undelivered()
        a.assert_quiet()
        target[:6 * MTU].expect(first.local[0][:6 * MTU].runs)
        rig.verify()
        a.post(second, receives=False)
    a.finish()
    assert b.wire("NAK") == ["NAK(0x60) 6"] * (kind == "RC")
    assert_path()


@pytest.mark.slow
@KINDS
def test_receive_that_is_too_small(rig, assert_path, kind):
    a, b = rig.pair(kind=kind, mtu=256)
    room, = b.receive(36 * 256 + 10).spans
    work = post_together(a, send(40 * 256), receives=False)
    b.next_receive("LOC_LEN_ERR")
    if kind == "RC":
        a.fail("REM_INV_REQ_ERR")
        assert b.wire("NAK") == ["NAK(0x61) 36"]
    else:
        a.finish_undelivered()
    room[:36 * 256].expect(work.local[0][:36 * 256].runs)
    wait_until(lambda: b.state == "ERR", "the error state")
    assert_path()


@pytest.mark.slow
@KINDS
@pytest.mark.parametrize("request_", [send, lambda size, **flags: write(size, imm=1, **flags)],
                         ids=["send", "write"])
def test_only_a_solicited_message_fires_the_cq(rig, assert_path, kind, request_):
    a, b = rig.pair(kind=kind)
    b.host.ask("arm_solicited", b.cq)
    for solicited in False, True:
        post_together(a, request_(3 * MTU + 1, solicited=solicited))
        a.finish()
        assert ("armed solicited" in b.host.get(f"{DEBUGFS}/processes")) != solicited
    assert_path()
