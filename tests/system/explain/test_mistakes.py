# SPDX-License-Identifier: GPL-2.0-only
"""Each of the mistakes in tests/guest/mistakes.c gets its own cause and fix."""

import json

import pytest

from harness.lab import wait_until
from harness.tiers import slow_except

POST, MODIFY = "ibv_post_send", "ibv_modify_qp"
# Each row has the call, the field, the cause, a part of the reason and a part of the fix.
IN_THE_DRIVER = dict(
    send_in_init=(POST, "qp_state", "post_state", "the QP is in INIT", "on to RTS"),
    read_on_uc=(POST, "opcode", "post_opcode", "IBV_WR_RDMA_READ, which UC", "need RC"),
    too_many_sges=(POST, "num_sge", "too_large", "is 5, and may be at most 4", "more SGEs"),
    inline_too_long=(POST, "inline_length", "too_large", "is 200", "cap.max_inline_data"),
    inline_read=(POST, "send_flags", "not_inline", "IBV_WR_RDMA_READ", "SENDs and WRITEs"),
    checksum_flag=(POST, "send_flags", "bad_flags", "IBV_SEND_IP_CSUM", "Leave that out"),
    short_atomic=(POST, "sg_list.length", "too_small", "is 4", "8 bytes"),
    long_datagram=(POST, "sg_list.length", "too_large", "at most 4096", "one packet"),
    foreign_ah=(POST, "wr.ud.ah", "bad_ah", "another PD", "in the QP's PD"),
    read_without_resources=(POST, "opcode", "no_rd_atomic", "max_rd_atomic is 0", "step to RTS"),
    send_queue_full=(POST, "max_send_wr", "queue_full", "16 requests", "raise max_send_wr"),
    no_rnr_timer=(MODIFY, "attr_mask", "mask_lacks",
                  "ibv_modify_qp, INIT to RTR: the mask lacks IBV_QP_MIN_RNR_TIMER.",
                  "Add IBV_QP_MIN_RNR_TIMER"),
    no_port=(MODIFY, "attr_mask", "mask_lacks", "RESET to INIT", "Add IBV_QP_PORT to"),
    no_retries=(MODIFY, "attr_mask", "mask_lacks", "RTR to RTS",
                "IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY"),
    no_state=(MODIFY, "attr_mask", "mask_lacks", "lacks IBV_QP_STATE", "Add IBV_QP_STATE"),
    timeout_on_uc=(MODIFY, "attr_mask", "mask_excess", "UC QPs", "Remove IBV_QP_TIMEOUT from"),
    skips_rtr=(MODIFY, "qp_state", "transition", "INIT to RTS", "through INIT and RTR"),
    leaves_error=(MODIFY, "qp_state", "transition", "ERR to RTS", "again at RESET"),
    false_state=(MODIFY, "cur_qp_state", "cur_state", "SQD, but the QP is in RTS", "CUR_STATE"),
    rearm_without_path=(MODIFY, "path_mig_state", "migration", "RTR to RTS", "IBV_QP_ALT_PATH"),
    mtu_in_bytes=(MODIFY, "path_mtu", "too_large", "is 100", "not bytes"),
    mtu_unset=(MODIFY, "path_mtu", "too_small", "is 0", "IBV_MTU_1024"),
    pkey_for_index=(MODIFY, "pkey_index", "too_large", "is 65535", "pkey_index within"),
    many_retries=(MODIFY, "retry_cnt", "too_large", "is 10", "within 7"),
    timeout_in_ms=(MODIFY, "timeout", "too_large", "is 100", "within 31"),
    many_reads=(MODIFY, "max_dest_rd_atomic", "too_large", "is 64", "within 16"),
    deep_queue=("ibv_create_qp", "cap.max_send_wr", "too_large", "is 1000000", "within 16383"),
    wide_receives=("ibv_create_qp", "cap.max_recv_sge", "too_large", "is 1000", "max_recv_sge"),
    much_inline=("ibv_create_qp", "cap.max_inline_data", "too_large", "is 4096", "within 1024"),
    raw_qp=("ibv_create_qp", "qp_type", "unsupported", "lacks", "Do without"),
    deep_cq=("ibv_create_cq", "cqe", "too_large", "is 100000000", "cqe within"),
    srq_without_sges=("ibv_create_srq", "attr.max_sge", "too_small", "is 0", "attr.max_sge to 1"),
    srq_limit=("ibv_modify_srq", "attr.srq_limit", "too_large", "is 9", "within 4"),
    shrinks_full_cq=("ibv_resize_cq", "cqe", "too_small", "is 1", "Raise cqe to 2"),
    service_level=("ibv_create_ah", "ah_attr.sl", "too_large", "is 16", "within 15"),
    empty_mr=("ibv_reg_mr", "length", "too_small", "is 0", "Raise length"),
    null_mr=("ibv_reg_mr", "addr", "bad_address", "addr is 0x0, and the 100", "the pointer"),
    constant_mr=("ibv_reg_mr", "addr", "bad_address", "the 4 bytes", "Read-only"),
    locked_limit=("ibv_reg_mr", "length", "memlock", "65536 bytes", "ulimit -l"),
)
# The stock provider keeps these from the driver, or the kernel's core refuses them first.
IN_THE_PROVIDER = dict(
    receive_in_reset=("ibv_post_recv", "qp_state", "post_state", "in RESET", "to INIT before"),
    receive_queue_full=("ibv_post_recv", "max_recv_wr", "queue_full", "16", "raise max_recv_wr"),
    receive_sges=("ibv_post_recv", "num_sge", "too_large", "is 5", "more SGEs"),
    receive_beside_srq=("ibv_post_recv", "qp", "has_srq", "an SRQ", "ibv_post_srq_recv()"),
    no_setter=("ibv_wr_complete", "ibv_wr_set_sge", "setter", "lacks ibv_wr_set_sge()", "once"),
    unrequested_op=("ibv_wr_complete", "send_ops_flags", "send_ops", "IBV_WR_SEND", "create_qp_ex"),
    wrong_window_type=(POST, "mw", "window_type", "of type 1", "ibv_bind_mw()"),
    skips_init=(MODIFY, "qp_state", "transition", "RESET to RTR", "through INIT"),
    port_zero=(MODIFY, "port_num", "bad_value", "port_num is 0", "counted from 1"),
    path_port_zero=(MODIFY, "ah_attr.port_num", "bad_value", "INIT to RTR", "port_num to 1"),
    roce_gid=(MODIFY, "ah_attr.grh.sgid_index", "too_large", "is 3", "GID 0"),
    controlled_qkey=(MODIFY, "qkey", "controlled_qkey", "0x80010000", "below 0x80000000"),
    no_qp_type=("ibv_create_qp", "qp_type", "bad_value", "is 0", "IBV_QPT_RC"),
    no_cq=("ibv_create_qp", "send_cq", "bad_value", "send_cq is 0", "Set send_cq"),
    empty_cq=("ibv_create_cq", "cqe", "too_small", "is 0", "Raise cqe to 1"),
    empties_cq=("ibv_resize_cq", "cqe", "too_small", "is 0", "Raise cqe to 1"),
    bad_vector=("ibv_create_cq", "comp_vector", "too_large", "is 99", "comp_vector within"),
    queries_port_zero=("ibv_query_port", "port_num", "bad_value", "is 0", "counted from 1"),
    remote_write_alone=("ibv_reg_mr", "access", "no_local_write", "without", "LOCAL_WRITE"),
    on_demand=("ibv_reg_mr", "access", "unsupported", "IBV_ACCESS_ON_DEMAND", "Do without"),
    shifted_iova=("ibv_reg_mr", "iova", "iova_offset", "different places", "same offset"),
    pd_in_use=("ibv_dealloc_pd", "pd", "in_use", "still in use", "the PD's QPs"),
    cq_in_use=("ibv_destroy_cq", "cq", "in_use", "still in use", "QPs that complete on it"),
    srq_in_use=("ibv_destroy_srq", "srq", "in_use", "still in use", "QPs that receive from it"),
    qp_in_group=("ibv_destroy_qp", "qp", "in_use", "still in use", "multicast groups"),
    rc_in_group=("ibv_attach_mcast", "qp.qp_type", "bad_value", "is 2", "Only a UD QP"),
    never_joined=("ibv_detach_mcast", "lid", "not_attached", "not attached", "ibv_attach_mcast()"),
)
FAILURES = dict(
    wrong_lkey=("lkey", "the MR's lkey"), wrong_rkey=("rkey", "the rkey of the peer's MR"),
    past_the_mr=("range", "within the MR"), no_receive=("no_receive", "Post receives"),
    no_qp_access=("qp_access", "qp_access_flags"), wrong_psn=("wrong_psn", "rq_psn"))
WAITS = dict(
    unsignalled=("unsignaled", "IBV_SEND_SIGNALED"), polls_the_other_cq=("unpolled", "send_cq of"),
    never_arms=("never_armed", "before posting"), arms_once=("not_rearmed", "again after each"),
    arms_late=("armed_late", "Poll the CQ empty"),
    arms_for_solicited=("not_solicited", "solicited_only 0"))


@pytest.fixture
def clean(lab):
    with lab.api.isolated():
        yield lab.api


def row(name):
    return ["/share/mistakes", f"mistake.{name}.*"]


def only_incident(lab):
    found = lab.explain(last=9)
    assert len(found.incidents) == 1, str(found)
    return found.incidents[0]


def assert_refused(lab, call, field, cause, why, fix):
    incident = only_incident(lab)
    assert [incident[key] for key in ("outcome", "call", "field", "cause")] == [
        "refused", call, field, cause], incident
    assert incident["why"].startswith(call) and why in incident["why"], incident
    assert fix in incident["fix"] and incident["latest_run"], incident


def test_the_tables_have_every_row(lab):
    listed = {line.split(".")[1] for line in
              lab.node1.run("/share/mistakes", "-l").stdout.splitlines()}
    assert listed == {*IN_THE_DRIVER, *IN_THE_PROVIDER, *FAILURES, *WAITS, "posts_after_failure",
                      "probes", "waits_rightly", "polls_slowly"}


@pytest.mark.parametrize("name", slow_except(list(IN_THE_DRIVER), "no_rnr_timer"))
def test_refusal(clean, name):
    clean.node(1).run(row(name))
    assert_refused(clean, *IN_THE_DRIVER[name])


@pytest.mark.provider
@pytest.mark.parametrize("name", slow_except(list(IN_THE_PROVIDER), "pd_in_use"))
def test_refusal_that_only_our_provider_sees(clean, name):
    clean.node(1).run(row(name))
    assert_refused(clean, *IN_THE_PROVIDER[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in IN_THE_DRIVER if IN_THE_DRIVER[name][0] == POST])
def test_refused_post_with_the_stock_provider(clean, name):
    """Only then does the driver itself check a post."""
    clean.node(1).run(["env", "VHFI_PROVIDER=stock", *row(name)])
    assert_refused(clean, *IN_THE_DRIVER[name])


@pytest.mark.slow
@pytest.mark.parametrize("name", FAILURES)
def test_failure(clean, name):
    clean.node(1).run(row(name))
    incident, (cause, fix) = only_incident(clean), FAILURES[name]
    assert (incident["outcome"], incident["cause"]) == ("failed", cause), incident
    assert fix in incident["fix"]


@pytest.mark.parametrize("name", slow_except(list(WAITS), "unsignalled"))
def test_wait(clean, name):
    with clean.node(1).start(row(name), ready="waiting"):
        incident, = wait_until(lambda: clean.explain(last=9).incidents, "the program to wait")
    cause, fix = WAITS[name]
    assert (incident["outcome"], incident["cause"]) == ("waiting", cause), incident
    assert fix in incident["fix"] and "mistakes (pid" in incident["summary"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["waits_rightly", "polls_slowly"])
def test_program_that_may_go_on_is_not_stuck(clean, name):
    with clean.node(1).start(row(name), ready="waiting"):
        assert not clean.explain().incidents


@pytest.mark.slow
def test_probe_is_traced_but_is_no_incident(clean):
    with clean.trace("vhfi_refused") as trace:
        clean.node(1).run(row("probes"))
    event = trace.one("vhfi_refused")
    assert (event.node, event.call, event.cause, event.field, event.value, event.limit) == (
        "node1", "create_qp", "too_large", "cap.max_inline_data", 4096, 1024)
    assert not clean.explain().incidents


@pytest.mark.slow
def test_refusal_does_not_displace_the_failure_of_its_run(clean):
    clean.node(1).run(row("posts_after_failure"))
    assert [each["cause"] for each in clean.explain(last=9).incidents] == ["rkey", "transition"]


@pytest.mark.slow
def test_an_earlier_run_is_not_taken_for_the_latest(lab, clean):
    clean.node(1).run(row("wrong_rkey"))
    lab.node2.run("ibv_devinfo")
    assert lab.vhfi("explain").stdout.startswith("node1: RDMA_WRITE of 200 bytes failed")
    clean.node(2).run(row("probes"))
    assert lab.vhfi("explain").stdout.startswith("The latest run has nothing to explain.")
    clean.node(2).run(row("no_port"))
    assert [(each["cause"], each["latest_run"]) for each in clean.explain(last=9).incidents] == [
        ("mask_lacks", True), ("rkey", False)]


@pytest.mark.slow
def test_timeout_says_what_the_program_waits_for(lab, clean):
    result = lab.vhfi("exec", "--timeout=3", "node1", "--", *row("never_arms"), check=False)
    assert result.returncode == 124 and "was never armed" in result.stderr


def test_qps(lab, clean):
    with clean.node(2).start(row("arms_for_solicited"), ready="waiting"):
        listed = json.loads(lab.vhfi("qps", "NODE 2", "--json").stdout)["processes"]
        text = lab.vhfi("qps").stdout
    process, = (each for each in listed if each["name"] == "mistakes" and each["qps"])
    responder, requester, _ = sorted(process["qps"], key=lambda qp: qp["qpn"])
    assert requester == dict(requester, type="RC", state="RTS", outstanding=0, receives=0)
    assert requester["peer"] == dict(node="node2", qpn=responder["qpn"], pid=process["pid"])
    cq = dict(cq_id=requester["send_cq"], size=16, unpolled=1, channel=True, armed="solicited")
    assert cq in process["cqs"]
    assert f"node2: mistakes (pid {process['pid']})\n" in text
    assert f"  CQ {cq['cq_id']}: unpolled 1 of 16, armed for solicited\n" in text
    wait_until(lambda: "mistakes" not in lab.vhfi("qps").stdout, "the program to go")
