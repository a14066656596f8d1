# SPDX-License-Identifier: GPL-2.0-only
"""Tests of pingpong.c, built as build/app. pytest.ini gives the lab."""


def test_reconnects(vhfi_lab):
    vhfi_lab.node(1).start(["/share/app"], ready="listening")
    losses = "drop,dir=tx,opcode=SEND_ONLY,nth=5,count=8"
    with vhfi_lab.trace() as trace, vhfi_lab.node(2).fault(losses) as rule:
        vhfi_lab.node(2).run(["/share/app", "node1-ib"], timeout=30)
    assert rule.hits == 8
    assert trace.one("vhfi_wc_send_err").status == "RETRY_EXC_ERR"


def test_says_when_nobody_listens(vhfi_lab):
    client = vhfi_lab.node(2).run(["/share/app", "node1-ib"], timeout=30, check=False)
    assert client.returncode == 1
    assert vhfi_lab.explain().incidents[0]["cause"] == "no_listener"
