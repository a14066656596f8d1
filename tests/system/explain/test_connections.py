# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi explain` on rdma_cm's failures, and on programs that have none."""

import pytest

from harness.lab import wait_until
from harness.stock import assert_no_incident

PROGRAM = "/share/cm_mistakes"


@pytest.fixture
def clean(pair):
    with pair.api.isolated():
        yield pair.api


def assert_latest(lab, outcome, cause, phrase):
    incident = wait_until(lambda: lab.explain().incidents, "an incident")[0]
    assert (incident["node"], incident["outcome"], incident["cause"]) == ("node2", outcome, cause)
    assert phrase in "{summary} {why} {fix}".format_map(incident), incident


def fails(node, *words):
    assert node.run([PROGRAM, *words], check=False, timeout=60).returncode == 1


@pytest.mark.slow
@pytest.mark.parametrize("host", ["node1", "node1-ib"])
def test_lab_without_ipoib_says_first_what_to_type(spare_lab, guest_programs, host):
    spare_lab.vhfi("up", "--share", guest_programs, timeout=None)
    fails(spare_lab.api.node(2), "client", host)
    assert_latest(spare_lab.api, "connection_failed", "no_ipoib", f"no route to {host}:7471")
    assert spare_lab.vhfi("explain").stdout.startswith(
        "node2: rdma_cm needs a lab from 'vhfi up --sm'.")


@pytest.mark.parametrize("words, cause, phrase", [
    (["client", "node1-ib"], "no_listener", "node1-ib:7471"),
    pytest.param(["client", "node1"], "not_ipoib", "node1:7471", marks=pytest.mark.slow),
    pytest.param(["client", "node9-ib"], "no_route", "node9-ib", marks=pytest.mark.slow),
    pytest.param(["stay", "node2"], "not_ipoib", "rdma_bind_addr", marks=pytest.mark.slow)])
def test_no_peer(clean, words, cause, phrase):
    fails(clean.node(2), *words)
    assert_latest(clean, "connection_failed", cause, phrase)


@pytest.mark.slow
def test_second_server(clean):
    clean.node(2).start([PROGRAM, "stay"], ready="listening")
    fails(clean.node(2), "stay")
    assert_latest(clean, "connection_failed", "port_in_use", "End the earlier server")


@pytest.mark.slow
def test_rejection(clean):
    clean.node(1).start([PROGRAM, "reject"], ready="listening")
    fails(clean.node(2), "client", "node1-ib")
    assert_latest(clean, "connection_failed", "rejected", "rdma_reject()")


@pytest.mark.slow
@pytest.mark.parametrize("role, cause, call", [("ignore", "no_accept", "rdma_accept()"),
                                               ("stay", "no_disconnect", "rdma_disconnect()")])
def test_peer_that_does_not_answer(clean, role, cause, call):
    clean.node(1).start([PROGRAM, role], ready="listening")
    with clean.node(2).start([PROGRAM, "client", "node1-ib"]):
        assert_latest(clean, "waiting", cause, call)
    assert_latest(clean, "connection_failed", cause, "got no answer")


@pytest.mark.slow
@pytest.mark.parametrize("command", [
    "ib_read_bw -F -n 50", "ib_send_bw -F -n 50 -R", "ib_send_lat -F -n 50 -e -c UD",
    "env UCX_TLS=rc_v,ud_v ucx_perftest -t tag_bw -P 0 -n 20 -w 1 -s 262144",
    "fi_pingpong -p verbs -e rdm -c -I 20 -S 65536"])
def test_correct_program_has_no_incident(pair, clean, command):
    pair.vhfi("perftest", "--", *command.split())
    assert_no_incident(clean)
