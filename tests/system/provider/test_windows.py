# SPDX-License-Identifier: GPL-2.0
"""Windows under TID RDMA and in `vhfi explain`. The conformance suite has their verbs."""

import json
from dataclasses import replace

import pytest

from harness.tiers import slow_except
from harness.verbs import ALL_ACCESS, KIB, MIB, MTU, Access
from harness.window import BINDABLE, Window
from harness.work import local_inv, read, send, write

pytestmark = pytest.mark.provider

LONG = 68 * KIB


@pytest.mark.parametrize("type", slow_except([1, 2], 2))
def test_transfers_through_a_window_take_the_tid_path(rig, type):
    a, b = rig.tid_pair()
    inner = Window(b.host, type).open(b, b.host.buffer(MIB + 3, offset=5))[1:-2]
    a.run(read(MIB, remote=inner), write(MIB, remote=inner))
    for host in rig.hosts:
        assert (host.counter("tid_placed_bytes"), host.counter("rx_copied_bytes")) == (MIB, 0)


def invalidate_on_own_qp(b, other, window, span, *later):
    """The WRITE that this cuts off fails the QP, which flushes what another CPU has held up."""
    b.post(local_inv(span), *later)
    statuses = [each.status.name for each in b.host.take(b.cq, b, len(b.outstanding))]
    b.outstanding.clear()
    assert statuses == sorted(statuses) and set(statuses) <= {"SUCCESS", "WR_FLUSH_ERR"}


def bind_elsewhere_with_the_same_key(b, other, window, span):
    invalidate_on_own_qp(b, other, window, span,
                         window.bind(b.host.register(b.host.buffer(LONG), BINDABLE), step=0))


# Each closes a span, whose key is that of a window of this type, or for None that of its MR.
CLOSINGS = {
    "invalidate": (2, invalidate_on_own_qp),
    "invalidate_on_other_qp": (2, lambda b, other, window, span: other.run(local_inv(span))),
    "same_key_elsewhere": (2, bind_elsewhere_with_the_same_key),
    "unbind": (1, lambda b, other, window, span: other.run(window.bind(span[:0]))),
    "bind_again": (1, lambda b, other, window, span: other.run(window.bind(span))),
    "deallocate": (1, lambda b, other, window, span: b.host.ask("destroy", window.id)),
    "reregister": (None, lambda b, other, window, span: b.host.ask(
        "reregister", span.mr, ALL_ACCESS & ~Access.REMOTE_WRITE)),
}


@pytest.mark.parametrize("placed", slow_except([0, 3], 3))
@pytest.mark.parametrize("closing", slow_except(CLOSINGS, "invalidate_on_other_qp"))
def test_no_dma_follows_the_end_of_a_key(rig, closing, placed):
    type, close = CLOSINGS[closing]
    a, b = rig.tid_pair()
    _, other = rig.pair()
    window, target = type and Window(b.host, type), b.host.buffer(LONG)
    target = window.open(b, target) if window else b.host.register(target)
    a.fault("hold", nth=2 + placed, count=LONG // MTU - placed)
    work = a.post(write(LONG, remote=target))
    rig.await_hits(a.host, LONG // MTU - placed)
    target[:placed * MTU].expect(work.local[0][:placed * MTU].runs)
    rig.barrier()
    close(b, other, window, target)
    rig.release(a.host)
    a.fail("REM_ACCESS_ERR")
    b.raises("QP_ACCESS_ERR")
    rig.barrier()
    assert b.host.counter("tid_placed_bytes") == placed * MTU


def explanation(lab, qp):
    incident, = json.loads(lab.vhfi("explain", "--json").stdout)["incidents"]
    assert (incident["node"], incident["qpn"]) == (qp.host.node.name, qp.qpn)
    return incident["cause"], f"{incident['why']} {incident['fix']}"


def invalidated(a, b, span):
    span = Window(b.host, 2).open(b, span)
    a.run(send(invalidate=span.rkey))
    return span


def old_key(a, b, span):
    window = Window(b.host, 1)
    span = window.open(b, span)
    b.run(window.bind(span))
    return span


# Each returns a span that a's WRITE may not reach. It maps to the cause and a part of the text.
BAD_ACCESSES = {
    "invalidated": (invalidated, "mw_key", "is not bound with that key"),
    "old_key": (old_key, "mw_key", "is not bound with that key"),
    "other_qp": (lambda a, b, span: Window(b.host, 2).open(b.rig.pair()[1], span),
                 "mw_owner", "only the QP that bound it"),
    "range": (lambda a, b, span: Window(b.host, 1).open(b, span[:-1]),
              "mw_range", "covers only 63 bytes"),
    "access": (lambda a, b, span: Window(b.host, 1).open(b, span, access=Access.REMOTE_READ),
               "mw_access", "IBV_ACCESS_REMOTE_WRITE"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BAD_ACCESSES)
def test_refused_access_is_explained(lab, rig, name):
    make, cause, phrase = BAD_ACCESSES[name]
    a, b = rig.pair()
    a.post(write(remote=make(a, b, b.host.buffer(64))))
    a.fail("REM_ACCESS_ERR")
    b.raises("QP_ACCESS_ERR")
    found, text = explanation(lab, a)
    assert found == cause and phrase in text


def bindable(b, access=BINDABLE):
    return b.host.register(b.host.buffer(64), access)


def still_bound(b):
    window = Window(b.host, 2)
    return window.bind(window.open(b, b.host.buffer(64)))


def other_index(b):
    work = Window(b.host, 2).bind(bindable(b))
    return replace(work, remote=replace(work.remote, rkey=Window(b.host, 2).rkey))


# Each returns a request of b's that fails.
BAD_REQUESTS = {
    "no_mw_bind": (lambda b: Window(b.host, 2).bind(bindable(b, ALL_ACCESS)),
                   "bind_mr", "lacks the permission IBV_ACCESS_MW_BIND."),
    "no_local_write": (lambda b: Window(b.host, 1).bind(bindable(b, Access.MW_BIND)),
                       "bind_mr", "lacks the permission IBV_ACCESS_LOCAL_WRITE."),
    "range": (lambda b: Window(b.host, 2).bind(replace(bindable(b), size=65)),
              "bind_mr", "covers only 64 bytes"),
    "still_bound": (still_bound, "bind_in_use", "Invalidate"),
    "other_index": (other_index, "bind_window", "ibv_inc_rkey"),
    "zero_based": (lambda b: Window(b.host, 1).bind(bindable(b), access=Access.ZERO_BASED),
                   "bind_flags", "IBV_ACCESS_ZERO_BASED"),
    "invalidate_type_1": (lambda b: local_inv(Window(b.host, 1).open(b, b.host.buffer(64))),
                          "invalidate", "type 2"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BAD_REQUESTS)
def test_failed_request_is_explained(lab, rig, name):
    make, cause, phrase = BAD_REQUESTS[name]
    _, b = rig.pair()
    b.post(make(b))
    b.fail("MW_BIND_ERR")
    found, text = explanation(lab, b)
    assert found == cause and phrase in text
