# SPDX-License-Identifier: GPL-2.0-only
"""Noticing that a process of the lab is suspended or dead, and replacing it."""

import json
import os
import signal

import pytest

from harness.lab import KERNEL_TROUBLE, assert_one_line, wait_until

pytestmark = pytest.mark.slow


def switch_pid(lab):
    return int((lab.directory / "sockets" / "switch.pid").read_text())


def assert_all_networks_work(lab):
    lab.vhfi("status")
    # perftest sets its connection up over the Ethernet.
    assert "BW average" in lab.vhfi("perftest", "--", "ib_read_bw", "-F", "-n", 5).stdout
    lab.node2.run("ip", "neighbour", "flush", "all")
    wait_until(lambda: not lab.node2.run("ping", "-c1", "-W1", "node1-ib", check=False).returncode,
               "IPoIB")


def test_switch_is_replaced_under_running_guests(spare_lab):
    lab = spare_lab
    lab.vhfi("up", "--switch", "--sm", timeout=None)
    lab.node2.sh("echo kept >/run/mark")

    os.kill(switch_pid(lab), signal.SIGSTOP)
    status = lab.vhfi("status", check=False)
    assert status.returncode == 1 and "switch: not answering" in status.stdout
    assert "'vhfi restart switch'" in status.stderr
    assert_one_line(lab.vhfi("restart", "node2", check=False), "'vhfi restart switch'")
    # This is more than the socket to the switch holds, so frames queue up in QEMU.
    lab.node2.run("ping", "-b", "-q", "-l", 100, "-c", 100, "-s", 8000, "-w", 1, "10.0.0.255",
                  check=False)
    lab.vhfi("restart", "switch")
    assert_all_networks_work(lab)

    os.kill(switch_pid(lab), signal.SIGKILL)
    wait_until(lambda: "switch: stopped" in lab.vhfi("status", check=False).stdout, "its death")
    lab.node1.pause()
    lab.vhfi("restart", " Switch")
    assert not lab.node1.monitor("query-status")["running"]
    lab.node1.resume()
    wait_until(lambda: lab.vhfi("status").stdout.count("port ACTIVE") == 2, "the ports")
    assert_all_networks_work(lab)

    assert lab.node2.run("cat", "/run/mark").stdout == "kept\n"
    assert not any(KERNEL_TROUBLE.search(node.run("dmesg").stdout) for node in lab.nodes)

    os.kill(lab.node1.pid(), signal.SIGKILL)
    lab.vhfi("restart", "switch")
    assert lab.vhfi("status", check=False).stderr == (
        "vhfi: to start node1 afresh, run 'vhfi restart node1'\n")


def test_suspended_nodes_are_reported_with_their_remedies(spare_lab):
    lab = spare_lab
    lab.vhfi("up", timeout=None)
    assert_one_line(lab.vhfi("restart", "switch", check=False), "no switch")
    for node in lab.nodes:
        os.kill(node.pid(), signal.SIGSTOP)
    status = lab.vhfi("status", "--json", check=False)
    assert status.returncode == 1
    assert [node["state"] for node in json.loads(status.stdout)["nodes"]] == 2 * ["not answering"]
    first, second = status.stderr.splitlines()
    assert "'vhfi down' and 'vhfi up'" in first and "'vhfi restart node2'" in second
    lab.vhfi("down")


def test_up_removes_the_previous_labs_logs_and_no_others(spare_lab):
    spare_lab.directory.mkdir()
    for name in "node2.console.log", "node12.qemu.log", "switch.log", "node2.mine.log":
        (spare_lab.directory / name).touch()
    spare_lab.vhfi("run", "--nodes", 1, "--", "true", timeout=None)
    assert {path.name for path in spare_lab.directory.iterdir()} == {
        "node1.console.log", "node1.qemu.log", "node2.mine.log"}


@pytest.mark.slow
def test_command_runs_though_the_guest_is_slow_to_notice_its_client(lab):
    """A port's data comes by interrupt, but news of the connection waits for a kernel worker."""
    node = lab.node1
    schedule_agents = 'for pid in $(pgrep vhfi-agent); do chrt "$0" -p "$1" "$pid"; done'
    node.run("sh", "-ec", schedule_agents, "--fifo", 2)
    try:
        hog = node.popen("chrt", "--fifo", 1, "sh", "-c", "echo busy; while :; do :; done")
        assert hog.stdout.readline() == "busy\n"
        for _ in range(4):
            assert node.sh("sleep 0.7; echo done", timeout=30).stdout == "done\n"
    finally:
        lab.end_processes()
        node.run("sh", "-ec", schedule_agents, "--other", 0)
