# SPDX-License-Identifier: GPL-2.0
"""`vhfi explain` on mistakes that no packet shows: bad SGEs, and overrunning the send queue."""

import errno
import json
from dataclasses import replace

import pytest

from harness.verbs import Access
from harness.verbs_shell import refused
from harness.work import read, send, write
from vhfilab.explain import records
from vhfilab.lab import state

DEPTH = 4


@pytest.fixture(autouse=True)
def empty_records(lab):
    """The device's record outlives a reload of the driver, after which QPNs repeat."""
    records.clear(state.Lab(lab.directory))


def incidents_of(lab, qp):
    found = json.loads(lab.vhfi("explain", "--json", "--last", 1000).stdout)["incidents"]
    return [(each["outcome"], each["cause"], f"{each['why']} {each['fix']}") for each in found
            if (each["node"], each["qpn"]) == (qp.host.node.name, qp.qpn)]


def in_another_pd(span):
    host = span.block.host
    lkey, _, _ = host.numbers("register", span.addr, span.size, Access.LOCAL_WRITE, span.addr,
                              *host.numbers("pd"))
    return replace(span, lkey=lkey)


BAD_SGES = {
    "no MR has that key": lambda span: replace(span, lkey=0xfedc0000),
    "another protection domain": in_another_pd,
    "covers only 63 bytes": lambda span: replace(span.block.host.register(span[:-1]), size=64),
    "IBV_ACCESS_LOCAL_WRITE": lambda span: span.block.host.register(span, Access.REMOTE_READ),
}


@pytest.mark.parametrize("phrase", BAD_SGES)
def test_bad_sge_of_a_request(lab, rig, phrase):
    a, b = rig.pair()
    bad = BAD_SGES[phrase](a.host.buffer(64))
    a.post(read([a.host.buffer(8), bad]))
    a.fail("LOC_PROT_ERR")
    (outcome, cause, text), = incidents_of(lab, a)
    assert (outcome, cause) == ("failed", "lkey")
    assert phrase in text and f"64 bytes at {bad.addr:#x} with L_Key {bad.lkey:#x}" in text


def test_mr_that_is_deregistered_under_a_request(lab, rig):
    a, b = rig.mute_pair()
    source = a.host.register(a.host.buffer(64))
    a.post(write(), write([source]), write())
    rig.barrier()
    a.host.deregister(source)
    a.fail("WR_FLUSH_ERR", "LOC_PROT_ERR", "WR_FLUSH_ERR")
    assert [each[:2] for each in incidents_of(lab, a)] == [("failed", "deregistered")]


@pytest.mark.parametrize("strict", [0, 1], ids=["lenient", "strict"])
@pytest.mark.parametrize("signaled, phrase", [(False, "was signalled"), (True, "been polled")],
                         ids=["unsignalled", "unpolled"])
def test_overrun_of_the_send_queue(lab, rig, signaled, phrase, strict):
    rig.set_parameters(strict=strict)
    a, b = rig.pair(depth=DEPTH, cq=rig.node1.create_cq(2 * DEPTH), responder=dict(cq=None))
    a.post(*(write(signaled=signaled) for _ in range(DEPTH)))
    rig.barrier()
    assert not incidents_of(lab, a)
    if strict:
        with refused(errno.ENOMEM):
            a.post(write())
        a.outstanding.pop()
    else:
        a.post(write())
    a.finish()
    (outcome, cause, text), = incidents_of(lab, a)
    assert (outcome, cause) == ("warning", "sq_overrun")
    assert phrase in text and ("hardware would refuse" in text) != bool(strict)


def test_polling_one_request_in_a_queueful_is_no_overrun(lab, rig):
    rig.set_parameters(strict=1)
    a, b = rig.pair(depth=DEPTH)
    for _ in range(3):
        a.run(*(write(signaled=False) for _ in range(DEPTH - 1)), send())
    assert not incidents_of(lab, a)
