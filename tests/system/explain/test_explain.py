# SPDX-License-Identifier: GPL-2.0
"""`vhfi explain` names the cause of each failure, whatever older entries the record holds."""

import json
import os
import re
import signal
from dataclasses import replace

import pytest

from harness.lab import TIMEOUT, TOP, wait_until
from harness.rig import LONG_TIMEOUT, SHORT_TIMEOUT
from harness.stock import counters, growth
from harness.teardown import abandon_a_tid_write
from harness.tiers import slow_except
from harness.verbs import ALL_ACCESS, KIB, MTU, PATH_MTU, REMOTE_ACCESS, Access
from harness.work import read, send, write
from vhfilab.explain import requests
from vhfilab.explain.records import Records

# Three tries, so that giving up takes half a second.
FEW_RETRIES = dict(timeout=SHORT_TIMEOUT, retry_cnt=2)
# The small size takes the ordinary path, and the large one TID RDMA.
REQUESTS = [(request, size) for size in (64, 64 * KIB) for request in (write, read)]


def explained(lab, *arguments):
    return json.loads(lab.vhfi("explain", "--json", *arguments).stdout)["incidents"]


def assert_explains(lab, qp, status, cause, *phrases):
    """Destroy the QPs, as a program's exit does. Then check and return the latest incident."""
    for each in qp, qp.peer:
        each.destroy()
    incident, = explained(lab)
    assert (incident["node"], incident["qpn"]) == (qp.host.node.name, qp.qpn), incident
    assert (incident["status"], incident["cause"]) == (status, cause), incident
    for phrase in phrases:
        assert phrase in f"{incident['why']} {incident['fix']}", incident
    return incident


def misconnect(qp, pkey_index=0, **wrong):
    """Connect the QP again, with a mistake in its attributes."""
    peer, given = qp.peer, qp.settings
    path = dict(path_mtu=PATH_MTU[MTU], dest_qp_num=peer.qpn, rq_psn=peer.psn, dlid=peer.host.lid)
    qp.modify("RESET")
    qp.modify("INIT", port_num=1, pkey_index=pkey_index, qp_access_flags=REMOTE_ACCESS)
    qp.modify("RTR", max_dest_rd_atomic=16, min_rnr_timer=1, **{**path, **wrong})
    qp.modify("RTS", sq_psn=qp.psn, max_rd_atomic=16,
              **{name: given[name] for name in ("timeout", "retry_cnt", "rnr_retry")})


def gives_up(qp, work):
    """Post a request that runs out of retries, and stop checking its buffers."""
    qp.post(work)
    qp.gives_up()
    for span in [*work.local, work.remote]:
        span.allow_any()


@pytest.mark.slow
@pytest.mark.parametrize("node, rule", [
    ("node1", "drop,dir=tx,opcode=WRITE_ONLY"),
    ("node2", "drop,dir=rx,opcode=WRITE_ONLY"),
    ("node1", "drop,dir=rx,opcode=ACKNOWLEDGE"),
    ("node1", "corrupt,dir=tx"),
    ("node2", "hold,dir=rx"),
])
def test_fault_rule(lab, rig, node, rule):
    a, b = rig.pair(**FEW_RETRIES)
    lab.vhfi("fault", "add", node, rule)
    gives_up(a, write())
    incident = assert_explains(lab, a, "RETRY_EXC_ERR", "fault_rule", node, rule)
    assert (incident["request"], incident["psn"]) == ("RDMA_WRITE", a.psn)


@pytest.mark.slow
def test_link_down(lab, rig):
    a, b = rig.pair(**FEW_RETRIES)
    lab.vhfi("cable", "pull", "node2")
    wait_until(lambda: a.host.port_state == "DOWN", "the link to fall")
    gives_up(a, write())
    lab.vhfi("cable", "plug", "node2")
    wait_until(lambda: a.host.port_state == b.host.port_state == "ACTIVE", "the link")
    for host in rig.hosts:
        host.events(2)
    assert_explains(lab, a, "RETRY_EXC_ERR", "link_down")


def test_no_such_qp(lab, rig):
    a, b = rig.pair(**FEW_RETRIES)
    misconnect(a, dest_qp_num=0x7777)
    gives_up(a, write())
    assert_explains(lab, a, "RETRY_EXC_ERR", "no_qp", "node2", "0x7777")


@pytest.mark.slow
@pytest.mark.parametrize("retries, cause", [(0, "no_qp"), (2, "wrong_qp")])
def test_responder_answers_another_qp(lab, rig, retries, cause):
    """Only a retry leaves the responder's attributes in its record."""
    a, b = rig.pair(timeout=SHORT_TIMEOUT if retries else LONG_TIMEOUT, retry_cnt=retries)
    misconnect(b, dest_qp_num=0x7777)
    gives_up(a, write())
    assert_explains(lab, a, "RETRY_EXC_ERR", cause, "0x7777")


@pytest.mark.slow
@pytest.mark.parametrize("size, opcode", [(64, "READ_REQUEST"), (64 * KIB, "OPFN_REQUEST")])
def test_peer_not_yet_in_rtr(lab, rig, size, opcode):
    a, b = rig.mute_pair(**FEW_RETRIES)
    gives_up(a, read(size))
    assert_explains(lab, a, "RETRY_EXC_ERR", "qp_not_ready", "INIT", opcode)


@pytest.mark.slow
@pytest.mark.parametrize("end", [0, 1], ids=["requester", "responder"])
def test_wrong_lid(lab, rig, end):
    a, b = pair = rig.pair(**FEW_RETRIES)
    misconnect(pair[end], dlid=77)
    gives_up(a, write())
    assert_explains(lab, a, "RETRY_EXC_ERR", "wrong_lid", "LID 77")


@pytest.mark.slow
@pytest.mark.parametrize("request_, size", REQUESTS)
@pytest.mark.parametrize("error", [-1000, 1000])
def test_wrong_starting_psn(lab, rig, error, request_, size):
    a, b = rig.pair(**FEW_RETRIES)
    misconnect(b, rq_psn=a.psn + error)
    gives_up(a, request_(size))
    assert_explains(lab, a, "RETRY_EXC_ERR", "wrong_psn", hex(a.psn), hex(a.psn + error))


@pytest.mark.slow
@pytest.mark.parametrize("ours, theirs", [(4096, 1024), (1024, 4096)])
def test_mtu_mismatch_in_a_write(lab, rig, ours, theirs):
    a, b = rig.pair(mtu=ours, responder=dict(mtu=theirs))
    a.post(write(2 * MTU))
    a.fail("REM_INV_REQ_ERR")
    b.raises("QP_REQ_ERR")
    assert_explains(lab, a, "REM_INV_REQ_ERR", "mtu", "4096", "1024")


@pytest.mark.slow
@pytest.mark.parametrize("ours, theirs", [(4096, 1024), (1024, 4096)])
def test_mtu_mismatch_in_a_read(lab, rig, ours, theirs):
    a, b = rig.pair(mtu=ours, responder=dict(mtu=theirs))
    a.post(read(2 * MTU))
    a.fail("LOC_LEN_ERR")
    assert_explains(lab, a, "LOC_LEN_ERR", "mtu", "4096", "1024")


@pytest.mark.slow
def test_pkey_mismatch(lab, rig):
    a, b = rig.pair(**FEW_RETRIES)
    misconnect(a, pkey_index=1)
    gives_up(a, write())
    assert_explains(lab, a, "RETRY_EXC_ERR", "pkey", "0xffff", "pkey_index")


def test_no_receive_posted(lab, rig):
    a, b = rig.pair(rnr_retry=2)
    a.post(send(), receives=False)
    a.fail("RNR_RETRY_EXC_ERR")
    assert_explains(lab, a, "RNR_RETRY_EXC_ERR", "no_receive", "node2",
                    f"SEND_ONLY PSN {a.psn:#x}")


def test_receive_too_small(lab, rig):
    a, b = rig.pair()
    b.receive(100)
    a.post(send(200), receives=False)
    a.fail("REM_INV_REQ_ERR")
    b.next_receive("LOC_LEN_ERR")
    assert_explains(lab, a, "REM_INV_REQ_ERR", "receive_too_small", "100 bytes")


FLAWS = {
    "rkey": lambda span: replace(span, rkey=span.rkey ^ 0x100),
    "range": lambda span: replace(span, addr=span.addr + 8),
    "mr_access": lambda span: span.block.host.register(
        span, ALL_ACCESS & ~(Access.REMOTE_READ | Access.REMOTE_WRITE)),
}


@pytest.mark.slow
@pytest.mark.parametrize("request_, size", REQUESTS)
@pytest.mark.parametrize("cause", FLAWS)
def test_bad_remote_memory(lab, rig, cause, request_, size):
    a, b = rig.pair()
    work, = a.prepare(request_(size))
    work.remote = FLAWS[cause](b.host.register(work.remote))
    a.post(work, write())
    a.fail("REM_ACCESS_ERR", "WR_FLUSH_ERR")
    b.raises("QP_ACCESS_ERR")
    assert_explains(lab, a, "REM_ACCESS_ERR", cause, hex(work.remote.rkey))


def test_qp_lacks_permission(lab, rig):
    a, b = rig.pair(access=REMOTE_ACCESS & ~Access.REMOTE_READ)
    a.post(read())
    a.fail("REM_INV_REQ_ERR")
    b.raises("QP_REQ_ERR")
    assert_explains(lab, a, "REM_INV_REQ_ERR", "qp_access", "IBV_ACCESS_REMOTE_READ")


@pytest.mark.parametrize("selective", slow_except([1, 0], 1))
@pytest.mark.parametrize("request_, verb, opcode", [
    (read, "RDMA_READ", "TID_READ_RESP"), (write, "RDMA_WRITE", "TID_WRITE_DATA")])
def test_lost_packet_is_blamed_and_not_those_behind_it(lab, rig, request_, verb, opcode, selective):
    rig.set_parameters(selective_repeat=selective)
    a, b = rig.tid_pair()
    lab.vhfi("fault", "add", "node1", f"drop,opcode={opcode},nth=3")
    a.run(request_(1024 * KIB))
    incident = assert_explains(lab, a, None, "fault_rule", f"{opcode} PSN {a.psn + 2:#x}")
    assert (incident["outcome"], incident["request"], incident["psn"]) == (
        "recovered", verb, a.psn + 2)
    assert incident["selective_repeat"] == selective
    assert ("only what was missing was sent again" if selective
            else "on a gap in its data") in incident["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("request_, opcode", [(read, "TID_READ_RESP"), (write, "TID_WRITE_DATA")])
def test_selective_repeat_is_put_down_to_its_own_request(lab, rig, request_, opcode):
    a, b = rig.tid_pair(timeout=LONG_TIMEOUT)
    lost = a.psn + 64 + 2
    lab.vhfi("fault", "add", "node1", f"drop,opcode={opcode},psn={lost},count=1")
    a.run(request_(256 * KIB), request_(128 * KIB), request_(256 * KIB))
    incident = assert_explains(lab, a, None, "fault_rule", f"{opcode} PSN {lost:#x}")
    assert (incident["outcome"], incident["length"], incident["psn"]) == (
        "recovered", 128 * KIB, lost)


def test_probes_for_late_data_do_not_hide_the_loss():
    """A READ loses PSN 3 and is then probed at 15. The next two are asked for 31 and 47.

    The fourth's probe for 63 is answered before its data, so it is asked for 48 to 62 as well.
    The third's is ignored, so nothing comes twice. A first gap is never a probe's.
    """
    def repeat(cid, psn, last_psn):
        return ("kind retry trigger selective_repeat recovered 1 count 1 age_us 0 lid 1 dlid 2 "
                f"qpn 5 remote_qpn 6 connection 1 timeout 14 cid {cid} spsn {16 * cid - 16} "
                f"lpsn {16 * cid - 1} psn {psn} last_psn {last_psn}")

    def drop(event, psn, last_psn=None):
        return (f"event {event} count 1 time_us 0 last_time_us 0 opcode TID_READ_RESP slid 2 "
                f"dlid 1 qpn 5 psn {psn} last_psn {last_psn or psn}")

    known = Records(lids=dict(node1=1, node2=2))
    known.add_driver("node1", "\n".join([repeat(1, 3, 15), repeat(2, 31, 31),
                                         repeat(3, 47, 47), repeat(4, 63, 48)]), 0)
    known.add_device("node1", "\n".join([drop("drop_fault rule drop,nth=4", 3),
                                         drop("drop_tid_duplicate", 15),
                                         drop("drop_tid_generation", 31),
                                         drop("drop_tid_duplicate", 63, 62)]))
    assert [(found.entry["cid"], found.psn, requests.diagnose(known, found).cause)
            for found in requests.find(known)] == [(1, 3, "fault_rule")]

    unseen = Records(lids=dict(node1=1, node2=2))
    unseen.add_driver("node1", "\n".join([repeat(1, 3, 3), repeat(2, 31, 31)]), 0)
    assert [(found.entry["cid"], requests.diagnose(unseen, found).cause)
            for found in requests.find(unseen)] == [(1, "unknown")]


@pytest.mark.slow
@pytest.mark.parametrize("opcode", ["TID_WRITE_REQ", "TID_WRITE_RESP", "TID_WRITE_DATA_LAST"])
def test_tid_write_that_always_loses_one_kind_of_packet(lab, rig, opcode):
    a, b = rig.pair(**FEW_RETRIES)
    lab.vhfi("fault", "add", "node2", f"drop,opcode={opcode}")
    gives_up(a, write(64 * KIB))
    assert_explains(lab, a, "RETRY_EXC_ERR", "fault_rule", f"{opcode} PSN")


@pytest.mark.slow
def test_responder_whose_writer_has_gone(lab, rig):
    assert_explains(lab, abandon_a_tid_write(rig), None, "grant_expired", "TID WRITE")


def test_late_receive_is_retried_and_succeeds(lab, rig):
    a, b = rig.pair()
    a.post(send(), receives=False)
    a.host.await_counter("rnr_naks_received", 2)
    waiting, = explained(lab)
    assert (waiting["outcome"], waiting["cause"]) == ("retrying", "no_receive")
    b.receive()
    a.finish()
    assert assert_explains(lab, a, None, "no_receive")["outcome"] == "recovered"


@pytest.mark.slow
def test_earlier_trouble_on_the_same_qp_is_not_blamed(lab, rig):
    a, b = rig.pair(**FEW_RETRIES)
    a.fault("drop", "WRITE_MIDDLE", count=1)
    a.run(write(3 * MTU))
    b.modify("ERR")
    gives_up(a, write())
    assert_explains(lab, a, "RETRY_EXC_ERR", "qp_failed")
    latest, earlier = explained(lab, "--last", 2)
    assert (earlier["qpn"], earlier["outcome"], earlier["cause"]) == (
        a.qpn, "recovered", "fault_rule")


def test_drop_is_explained_when_no_timer_will_fire(lab, rig):
    a, b = rig.mute_pair()
    a.post(write())
    rig.barrier()
    incident, = explained(lab)
    assert (incident["outcome"], incident["cause"]) == ("dropped", "qp_not_ready")


def test_released_packet_is_not_called_lost(lab, rig):
    a, b = rig.pair()
    a.fault("hold")
    a.post(write())
    rig.await_hits(a.host, 1)
    rig.clear_faults()
    a.finish()
    incident, = explained(lab)
    assert incident["cause"] == "fault_rule" and "was held back" in incident["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("kind, mistake, cause", [
    ("UD", dict(qkey=0x55), "qkey"), ("UD", {}, "no_receive"), ("UC", {}, "no_receive")])
def test_unreliable_packet_that_vanished(lab, rig, kind, mistake, cause):
    a, b = rig.pair(kind=kind)
    a.post(send(**mistake), receives=False)
    a.finish_undelivered()
    rig.barrier()
    incident, = explained(lab)
    assert (incident["node"], incident["qpn"], incident["outcome"], incident["cause"]) == (
        "node2", b.qpn, "dropped", cause)


def test_multicast_that_nobody_wants_is_no_trouble(lab, rig):
    a, b = rig.pair(kind="UD", grh=True)
    a.run(send(0))
    sent, = a.packets()
    a.inject(sent.changed(dlid=0xc001, qp=0xffffff))
    b.host.await_counter("drop_no_qp", 1)
    assert 0xffffff not in [incident["qpn"] for incident in explained(lab)]


def test_request_abandoned_while_retrying_has_not_succeeded(lab, rig):
    a, b = rig.pair()
    a.post(send(), receives=False)
    a.host.await_counter("rnr_naks_received", 2)
    assert assert_explains(lab, a, None, "no_receive")["outcome"] == "retrying"


@pytest.mark.slow
@pytest.mark.parametrize("late_answer", [False, True])
def test_unsettled_cause_is_not_guessed(lab, rig, late_answer):
    """A response with the same PSN that arrived for an earlier QP is no evidence either."""
    a, b = rig.pair(**FEW_RETRIES)
    work, = a.prepare(write())
    if late_answer:
        b.inject(b.craft("ACKNOWLEDGE", 0, msn=1, qp=0x7777))
        a.host.await_counter("drop_no_qp", 1)
    with rig.frozen(b.host):
        a.queue(work)
        a.gives_up()
    rig.barrier()
    work.remote.allow_any()
    assert_explains(lab, a, "RETRY_EXC_ERR", "unknown", "does not settle")


@pytest.mark.slow
def test_text_after_perftest_has_exited(lab):
    rule = "drop,dir=rx,opcode=TID_READ_RESP"
    lab.vhfi("fault", "add", "node2", rule)
    assert lab.vhfi("perftest", "--", "ib_read_bw", "-n", 5, check=False).returncode
    lab.vhfi("fault", "clear")
    for arguments in [], ["node1"], ["node2"]:
        text = lab.vhfi("explain", *arguments).stdout
        assert text.startswith("node2: RDMA_READ of 65536 bytes"), text
        assert "RETRY_EXC_ERR" in text and rule in text
        assert len(text.splitlines()) < 10


@pytest.mark.slow
def test_losses_in_the_switch_which_keeps_no_record(spare_lab):
    lab, write_bw = spare_lab, ["ib_write_bw", "-s", 64]
    lab.vhfi("up", "--switch", timeout=None)
    assert lab.vhfi("explain").stdout.startswith("Nothing to explain")

    assert lab.vhfi("perftest", "--", *write_bw, "--dlid", 77, check=False).returncode
    incident, = explained(lab)
    assert incident["cause"] == "wrong_lid" and "LID 77" in incident["why"], incident

    before = counters(lab.node2)
    lab.node1.popen(*write_bw, "-D", 600)
    wait_until(lambda: lab.node1.run("ss", "-Htl").stdout, "the server to listen")
    client = lab.node2.popen(*write_bw, "-D", 600, "node1")
    wait_until(lambda: growth(lab.node2, before)["tx_packets"], "the first WRITEs")
    os.kill(lab.node1.pid(), signal.SIGKILL)
    assert client.wait(TIMEOUT)
    found = json.loads(lab.vhfi("explain", "--json").stdout)
    assert found["unread"] == {"node1": "has stopped"}
    assert found["incidents"][0]["cause"] == "peer_down", found


def test_the_manual_lists_every_cause():
    source = "".join(path.read_text() for path in (TOP / "tools/vhfilab/explain").glob("*.py"))
    page = (TOP / "docs/troubleshooting.md").read_text()
    tables = page.split("\n## Causes\n")[1].split("\n## ")[0]
    found = set(re.findall(r'Finding\(\s*"(\w+)"', source))
    assert set(re.findall(r"^\| `(\w+)` \|", tables, re.M)) == found
    problems = (TOP / "include/vhfi/refusal.h").read_text().split("#define VHFI_PROBLEMS(X)")[1]
    assert set(re.findall(r"\bX\((\w+)\)", problems)) <= found


@pytest.mark.parametrize("arguments, status", [(["node9"], 1), (["--last", "0"], 2)])
def test_bad_arguments(lab, arguments, status):
    result = lab.vhfi("explain", *arguments, check=False)
    assert (result.returncode, result.stdout, len(result.stderr.splitlines())) == (status, "", 1)
