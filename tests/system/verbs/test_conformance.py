# SPDX-License-Identifier: GPL-2.0-only
"""The conformance suite of docs/testing.md, with one test for each row.

A fixture runs all the selected rows of a configuration at once, half on each node. It asks for
the lab only when it runs, which spares each row the checks that follow a test of the lab.
"""

from contextlib import contextmanager
from fnmatch import fnmatch

import pytest

from harness.conformance import EXTENDED, ROWS, run, run_on_node
from harness.host import PARAMETERS
from harness.lab import PROVIDER
from harness.stock import counters, growth

OVERRUN_ACCEPTED = "a post to a full send queue has been accepted"
NEEDED = EXTENDED if PROVIDER == "vhfi" else ()

# The rows that Soft-RoCE fails in Linux 6.12, by what it does instead.
SOFT_ROCE_DIFFERS = {
    "flushes a send that has a local error, with no status of its own": """
        local_error.send_*.*send* local_error.send_*.*write* local_error.last_sge.rc_send
        local_error.flushes_receives.* local_error.sqe.* local_error.unsignalled.*
        local_error.waits_its_turn mr.iova_hides_address datagram.ah_of_other_pd.*
        post.no_atomic.* post.no_read.* post.no_write.* post.no_tso post.unknown_opcode
        window.mr_not_* window.mr_starts_later.* window.mr_ends_sooner.* window.*_of_other_pd.*
        window.still_bound.* window.type_2_of_no_bytes.*""",
    "gives LOC_QP_OP_ERR for a receive's bad L_Key": """
        local_error.receive_* mr.deregister_under_receive srq.bad_receives.*""",
    "gives REM_OP_ERR for a short receive": "remote_error.short_receive.*",
    "gives the requester no remote error for a failed invalidation": """
        mr.invalidate_* window.type_1_stays_for_peer.*""",
    "refuses an unaligned atomic in the post": """
        remote_error.unaligned_atomic.* event.request_error.*""",
    "does not flush a receive that is posted in ERR": """
        state.receive_in_error.* cq.armed_again_at_once""",
    "does not set bad_wr in a state that takes no sends": "state.send_refused_*",
    "runs an emptied entry of the send queue after a reset": "reset.discards_sends.ud_send",
    "frees a send queue's entry before it has been polled": """
        overrun.un* overrun.poll_frees_one overrun.poll_frees_no_later overrun.*_cq""",
    "lacks the event": """
        event.access_error.* event.established.* event.*_cq_error.* cq.error_is_solicited""",
    "raises an event too soon, too often or unasked": """
        event.drained_later event.cq_error_once.* event.none_without_cause.*
        srq.limit_at_creation""",
    "accepts the bad value": """
        modify.bad_dest_* modify.bad_pkey_index modify.bad_retry_count modify.bad_rnr_*
        modify.bad_sl datagram.bad_flow_label datagram.bad_rate datagram.bad_sl mr.iova_wraps
        srq.unknown_mask.* post.no_checksum post.unknown_flag post.length_wraps.*
        post.atomic_long_result.* datagram.too_long.* inline.not_for_fetching.rc_fetch_add""",
    "does not replace a Q_Key that has its top bit set": "datagram.own_qkey.*",
    "checks an SRQ's receives against the QP's PD": "srq.own_pd",
    "delivers no multicast to the sender's port": """
        multicast.attach_in_reset.* multicast.each_member.* multicast.one_copy.*""",
    "miscounts the length of a setter's list": "wr.sge_list.* wr.inline_list.*",
    "takes a setter's inline data for an SGE": "wr.inline.* wr.inline_without_sges.*",
    "checks the MR's range, and not the window's": "window.before_start.* window.past_end.*",
    "leaves IBV_WC_WITH_INV out of a receive's flags": "window.remote_invalidate*",
    "needs a type 2 window's latest key in its ibv_mw": "window.bind_again_2.*",
    "advertises path migration, and refuses an alternate path": "migration.*",
}
# These are not run on Soft-RoCE, where a fault makes their results a matter of timing.
SOFT_ROCE_RACES = {
    "may run an emptied entry of the send queue after a reset": "reset.discards_sends.?c_*",
    "takes a send that waits after an RNR NAK for drained": "state.modify_while_draining",
    "drains again from SQD to SQD, and refuses RTS until its worker has run": """
        state.modify_when_drained.*""",
    "starts held sends on the way from SQD to RTS only if its worker is late": """
        state.sqd_holds_sends.* inline.held_in_sqd.* local_error.waits_for_rts
        mr.deregister_under_send""",
    "flushes the first receive that is posted in ERR only if its worker is late": """
        state.receive_after_failure.*""",
}


def matches(row, patterns):
    return any(fnmatch(row, pattern) for pattern in patterns.split())


def reasons(row, table):
    return [what for what, patterns in table.items() if matches(row, patterns)]


@contextmanager
def changed(lab, change, undo):
    for node in lab.nodes:
        node.sh(change)
    try:
        yield
    finally:
        for node in lab.nodes:
            node.sh(undo)


def strict(lab):
    return changed(lab, f"echo 1 >{PARAMETERS}/strict", f"echo 0 >{PARAMETERS}/strict")


def selected_rows(request):
    return [item.callspec.params["row"] for item in request.session.items
            if request.fixturename in item.fixturenames]


@pytest.fixture(scope="module")
def with_tid_rdma(request):
    """Only the rows that need it run with `strict`."""
    lab, rows = request.getfixturevalue("lab"), selected_rows(request)
    overruns = [row for row in rows if row.startswith("overrun.")]
    failures = run(lab, [row for row in rows if row not in overruns], "-d", "vhfi_0", needed=NEEDED)
    with strict(lab):
        return failures | run(lab, overruns, "-d", "vhfi_0")


@pytest.fixture(scope="module")
def without_tid_rdma(request):
    """All rows run with `strict`, which must refuse nothing that is legal."""
    lab, parameter = request.getfixturevalue("lab"), f"{PARAMETERS}/tid_rdma"
    with strict(lab), changed(lab, f"echo 0 >{parameter}", f"echo 1 >{parameter}"):
        return run(lab, selected_rows(request), "-d", "vhfi_0", needed=NEEDED)


@pytest.fixture(scope="module")
def on_soft_roce(request):
    """The second GID is that of the node's IPv4 address."""
    lab = request.getfixturevalue("lab")
    with changed(lab, "rdma link add rxe0 type rxe netdev eth0", "rdma link delete rxe0"):
        return run(lab, selected_rows(request), "-d", "rxe0", "-g", 1)


@pytest.mark.parametrize("row", ROWS)
def test_with_tid_rdma(with_tid_rdma, row):
    assert not with_tid_rdma[row], with_tid_rdma[row]


def test_overrun_is_accepted_by_default(lab):
    rows = [row for row in ROWS if matches(row, "overrun.un*")]
    assert set(run(lab, rows, "-d", "vhfi_0").values()) == {OVERRUN_ACCEPTED}


@pytest.mark.slow
def test_inline_data_is_exact_when_it_is_sent_again(lab):
    rows = [row for row in ROWS if matches(row, "inline.every_size.rc_*")]
    before = counters(lab.node1)
    lab.node1.qom_set("fault-add", "drop,dir=tx,rate=0.02,seed=1")
    assert run_on_node(lab.node1, rows, ["-d", "vhfi_0"]) == dict.fromkeys(rows)
    assert growth(lab.node1, before)["retries"] >= 5 * len(rows) > 0


@pytest.mark.slow
@pytest.mark.parametrize("row", ROWS)
def test_without_tid_rdma(without_tid_rdma, row):
    assert not without_tid_rdma[row], without_tid_rdma[row]


@pytest.mark.slow
@pytest.mark.parametrize("row", [row for row in ROWS if not reasons(row, SOFT_ROCE_RACES)])
def test_on_soft_roce(on_soft_roce, row):
    known = reasons(row, SOFT_ROCE_DIFFERS)
    assert bool(on_soft_roce[row]) == bool(known), on_soft_roce[row] or known
