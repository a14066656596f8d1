# SPDX-License-Identifier: GPL-2.0-only
"""The adapter in an unmodified QEMU. make test-release runs the other tests that way too."""

import os
import re
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest

import vhfilab
from harness import conformance
from harness.lab import (DISTRO, KERNEL, TIMEOUT, Lab, assert_one_line, assert_program_refuses,
                         wait_until)
from harness.load import assert_traffic_works
from harness.rig import SHORT_TIMEOUT, SNAPLEN, Rig
from harness.verbs import MIB
from harness.work import read, write
from vhfilab.control.process import Process
from vhfilab.control.request import ask as ask_control
from vhfilab.errors import LabError
from vhfilab.lab import machine, products, startup, state
from vhfilab.lab.settings import Settings

pytestmark = pytest.mark.slow

HEADER = struct.Struct("<HHIII")
VERSION, DEVICE_RESET = 1, 13
NO_REPLY = 0x10


@pytest.fixture(scope="module")
def served(tmp_path_factory, guest_programs):
    lab = Lab(tmp_path_factory.mktemp("served"))
    try:
        lab.vhfi("up", "--attach", "vfio-user", "--switch", "--share", guest_programs,
                 "--capture", lab.directory / "lab.pcap", "--snaplen", SNAPLEN,
                 "--fault", "node2:drop,opcode=UD_SEND_ONLY_IMM,qpn=0xfffff0", timeout=None)
        yield lab
    finally:
        lab.vhfi("down")
    assert not state.Lab(lab.directory).sockets.exists()


@pytest.fixture
def served_rig(served):
    rig = Rig(served)
    try:
        yield rig
    finally:
        rig.stop()


def port(node):
    return node.run("cat", "/sys/class/infiniband/vhfi_0/ports/1/state").stdout.split()[1]


def test_qemu_has_no_device_of_ours(served):
    types = {each["name"] for each in served.node1.monitor("qom-list-types")}
    assert "vfio-user-pci" in types and "vhfi" not in types


def test_every_third_conformance_row(served):
    rows = [row for row in conformance.ROWS if not row.startswith("overrun.")][::3]
    assert conformance.run(served, rows, "-d", "vhfi_0") == dict.fromkeys(rows)


def test_fault_is_captured_and_explained(request, served, served_rig):
    with served_rig.scenario(request.session):
        a, b = served_rig.tid_pair(timeout=SHORT_TIMEOUT)
        b.fault("drop", "TID_READ_RESP", at=70, count=1)
        a.run(read(MIB))
        assert len(b.packets("TID_READ_RESP")) > MIB // 4096
        assert "on node2 dropped TID_READ_RESP" in served.vhfi("explain").stdout
    assert_one_line(served.vhfi("fault", "add", "node1", "lose", check=False), "'lose'")


def test_second_client_leaves_the_link_up(served):
    adapter = state.Lab(served.directory).adapter("node1")
    with adapter.server.connect(adapter.node.socket_name(adapter.id)) as second:
        second.settimeout(TIMEOUT)
        assert not second.recv(1)
    assert port(served.node1) == "ACTIVE"


def test_request_that_does_not_fit_is_refused(served):
    room = int(Path("/proc/sys/net/core/wmem_default").read_text())
    with pytest.raises(LabError, match="cannot ask the server of node1: Message too long"):
        state.Lab(served.directory).adapter("node1").set("inject", "00" * room)


def test_reset_and_reboot(request, served, served_rig):
    node = served.node2
    node.sh("echo 1 >/sys/class/infiniband/vhfi_0/device/reset")
    node.reboot()
    with served_rig.scenario(request.session):
        assert_traffic_works(served_rig)
    served.assert_consoles_clean()


def test_death_of_qemu_takes_the_link_down(served):
    os.kill(served.node2.pid(), signal.SIGKILL)
    wait_until(lambda: "Down" in served.node1.run("iblinkinfo").stdout, "the switch's port")
    assert "node2: stopped" in served.vhfi("status", check=False).stdout
    served.vhfi("restart", "node2")
    served.vhfi("perftest", "--", "ib_read_bw", "-F", "-n", 5)


def test_death_of_the_server_is_a_surprise_removal(served, served_rig):
    served_rig.start()
    a, _ = served_rig.mute_pair()
    a.post(write(), read(MIB))
    os.kill(state.Lab(served.directory).adapter("node1").server.pid(), signal.SIGKILL)
    a.flushes()
    assert ("DEVICE_FATAL", 0) in a.host.events(3)
    assert port(served.node1) == "DOWN"
    wait_until(lambda: "Down" in served.node2.run("iblinkinfo").stdout, "the switch's port")
    served_rig.stop()
    served.node1.run("rmmod", "vhfi")
    log = served.node1.run("dmesg").stdout
    assert "device has gone" in log and not re.search("WARNING|BUG|blocked for|detected stall", log)

    status = served.vhfi("status", check=False)
    assert status.returncode == 1 and "node1: without its server" in status.stdout
    assert "vhfi restart node1" in status.stderr
    served.vhfi("restart", "node1")
    served.vhfi("perftest", "--", "ib_read_bw", "-F", "-n", 5)


def test_probe_fails_in_memory_that_qemu_maps_privately(monkeypatch, built):
    command = machine.command
    monkeypatch.setattr(machine, "command", lambda *args: [
        word.replace(",share=on", ",share=off") for word in command(*args)])
    monkeypatch.setattr(startup, "_await_port", lambda *args: None)
    with vhfilab.Lab(1, kernel=KERNEL, distro=DISTRO, options=["--attach=vfio-user"]) as private:
        node = Lab(private.directory).node1
        wait_until(lambda: "failed with error -5" in node.run("dmesg").stdout, "the probe")
        log = node.run("dmesg").stdout
        assert "is it shared?" in log and not re.search("WARNING|BUG", log)
        assert not node.run("ls", "/sys/class/infiniband").stdout


def message(command, body=b"", flags=0):
    return HEADER.pack(0, command, HEADER.size + len(body), flags, 0) + body


def ask(client, command, body=b""):
    client.sendall(message(command, body))
    _, answered, size, _, error = HEADER.unpack(client.recv(HEADER.size))
    assert (answered, error) == (command, 0)
    if size > HEADER.size:
        client.recv(size - HEADER.size)


def connect():
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(TIMEOUT)
    client.connect("socket")
    return client


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """A server that SIGSTOP keeps from reading, and its client. QEMU aborts on ECONNRESET."""
    program = products.product("vfio-user") / "vhfi-vfio-user"
    (tmp_path / "sockets").mkdir()
    monkeypatch.chdir(tmp_path / "sockets")
    with subprocess.Popen([program, "--control=control", "socket"], stdout=subprocess.PIPE,
                          start_new_session=True) as server:
        try:
            assert server.stdout.readline() == b"ready\n"
            with connect() as client:
                ask(client, VERSION, struct.pack("<HH", 0, 0))
                ask(client, DEVICE_RESET)
                server.send_signal(signal.SIGSTOP)
                os.waitpid(server.pid, os.WUNTRACED)
                yield server, client
        finally:
            server.kill()


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGTERM], ids=["kill", "term"])
def test_end_of_the_server_resets_no_connection(stopped, ending):
    server, client = stopped
    client.sendall(message(DEVICE_RESET, flags=NO_REPLY) * 1000)
    os.killpg(server.pid, ending)
    server.send_signal(signal.SIGCONT)
    server.wait(TIMEOUT)
    assert client.recv(1) == b""


def test_second_client_is_refused(stopped):
    server, first = stopped
    with connect() as second:
        second.sendall(message(VERSION))
        server.send_signal(signal.SIGCONT)
        assert second.recv(1) == b""
    ask(first, DEVICE_RESET)


def test_next_client_is_served_behind_unread_messages(stopped):
    server, first = stopped
    first.sendall(message(DEVICE_RESET, flags=NO_REPLY) * 1000)
    first.close()
    with connect() as second:
        server.send_signal(signal.SIGCONT)
        ask(second, VERSION, struct.pack("<HH", 0, 0))


def test_held_packet_ends_with_its_client(stopped, tmp_path):
    def control(text):
        return ask_control(Process(tmp_path, "server", "server.log"), text, "control", TIMEOUT)

    def counter(name):
        return int(dict(map(str.split, control("get counters").splitlines()))[name])

    server, first = stopped
    server.send_signal(signal.SIGCONT)
    control("set fault-add hold,dir=rx")
    # A packet to a multicast LID loops back.
    control("set inject 0002c00000020001")
    wait_until(lambda: "hits=1" in control("get fault-list"), "the packet to be held")
    first.close()
    wait_until(lambda: counter("drop_stopped") == 1, "the drop")
    with connect() as second:
        ask(second, VERSION, struct.pack("<HH", 0, 0))
        control("set fault-clear true")
        ask(second, DEVICE_RESET)
        assert (counter("rx_packets"), counter("drop_stopped")) == (0, 1)


@pytest.mark.parametrize("args, status, cause", [
    ([], 2, "one socket"), (["--lid=49152", "s"], 2, "unicast LID"), (["--guid=x", "s"], 2, "guid"),
    (["--listen", "s"], 2, "needs a cable"), (["--link-rate=5", "s"], 1, "at least"),
    (["--fault=lose", "s"], 1, "'lose'"), (["missing/s"], 1, "missing/s: No such file"),
    (["--dry-run", "--fault=lose", "s"], 1, "'lose'"),
    (["--cable=c", "--listen", "--control=missing/c", "s"], 1, "missing/c")])
def test_bad_command_line_gets_one_line_and_leaves_nothing(tmp_path, args, status, cause):
    program = products.product("vfio-user") / "vhfi-vfio-user"
    assert_program_refuses(program, args, tmp_path, status, cause)


def test_bad_rule_boots_nothing(spare_lab):
    products.build(Settings(kernel=KERNEL, distro=DISTRO, attach="vfio-user"))
    assert_one_line(spare_lab.vhfi("up", "--attach=vfio-user", "--fault=lose", check=False),
                    "'lose'")
    assert not spare_lab.directory.exists()
