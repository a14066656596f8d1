# SPDX-License-Identifier: GPL-2.0-only
"""The vhfi command: options, exec, perftest, faults, and starting and stopping labs."""

import fcntl
import json
import os
import pty
import random
import re
import select
import signal
import socket
import struct
import subprocess
import termios
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from harness.lab import TOP, assert_one_line, wait_until
from harness.stock import counters, growth
from vhfilab.control.ports import PORTS


def processes_of(lab):
    """Every QEMU of the lab, found without the help of its pid files."""
    found = []
    for command_line in Path("/proc").glob("[0-9]*/cmdline"):
        with suppress(OSError):
            if os.fsencode(lab.directory).replace(b",", b",,") in command_line.read_bytes():
                found.append(int(command_line.parent.name))
    return found


def assert_nothing_left(lab):
    assert not processes_of(lab)
    assert not [path for path in lab.directory.rglob("*") if path.suffix != ".log"]


def is_running(node, pattern):
    return node.run("pgrep", "-f", pattern, check=False).returncode == 0


@pytest.mark.slow
@pytest.mark.parametrize("args, word", [
    ([], "COMMAND"),
    (["boot"], "'boot'"),
    (["up", "--nodes", "37"], "from 1 to 36"),
    (["up", "--cpus", "many"], "'many'"),
    (["up", "--share", "/no/such/place"], "/no/such/place"),
    (["up", "--capture", "/no/such/place.pcap"], "/no/such/place.pcap"),
    (["up", "--snaplen", "64"], "--capture"),
    (["up", "--fault", "node3:drop"], "node1, node2"),
    (["up", "--fault", "drop", "--fault", "node2:explode"], "explode"),
    (["up", "--kernel", "5.10"], "6.12, 6.1, latest, debug"),
    (["up", "--kernel", "/usr"], "not a configured kernel tree"),
    (["up", "--memory", "100M"], "from 256M to 256G"),
    (["up", "--memory", "257G"], "from 256M to 256G"),
    (["up", "--param", "tid_rdma"], "tid_rdma=0"),
    (["up", "--param", "tid_rdma=0 init=/bin/sh"], "tid_rdma=0"),
    (["up", "--param", "node3:tid_rdma=0"], "node1, node2"),
    (["up", "--param", "speed=11"], "tid_threshold"),
    (["up", *["--param", "tid_rdma=0"] * 17], "at most 16"),
    (["up", "--package", "bash-"], "'bash-'"),
    (["up", "--package", "?installed"], "'?installed'"),
    (["exec", "node1"], "needs a command"),
    (["exec", "node1", "--", "true"], "vhfi up"),
    (["status"], "no lab is up"),
    (["run", "--", "no-such-program"], "no-such-program"),
])
def test_bad_input_gets_one_line_and_starts_nothing(spare_lab, args, word):
    assert_one_line(spare_lab.vhfi(*args, check=False), word)
    assert not spare_lab.directory.exists()


def test_bad_rule_spares_an_earlier_capture(spare_lab, tmp_path):
    capture = tmp_path / "earlier.pcap"
    capture.write_text("packets")
    result = spare_lab.vhfi("up", "--capture", capture, "--fault", "explode", check=False)
    assert_one_line(result, "explode", "drop")
    assert capture.read_text() == "packets"


def test_status(lab):
    assert re.fullmatch("".join(f"{node}: running, pid {node.pid()}, port ACTIVE\n"
                                for node in lab.nodes), lab.vhfi("status").stdout)


def test_status_as_json(lab):
    found = json.loads(lab.vhfi("status", "--json").stdout)
    assert found["switch"] is None
    assert found["nodes"] == [dict(name=node.name, state="running", pid=node.pid(), port="ACTIVE",
                                   cable="plugged", log=str(node.console_log),
                                   adapters=[dict(name=node.name, port="ACTIVE", cable="plugged")])
                              for node in lab.nodes]


def test_version_and_help(spare_lab):
    assert spare_lab.vhfi("--version").stdout == f"vhfi {(TOP / 'VERSION').read_text()}"
    commands = re.findall(r"^    (\w+) ", spare_lab.vhfi("--help").stdout, re.M)
    assert {"up", "exec", "doctor"} <= set(commands)
    manual = (TOP / "docs" / "command.md").read_text()
    options = re.findall(r"^  (--[\w-]+)", spare_lab.vhfi("up", "--help").stdout, re.M)
    assert "--kernel" in options
    assert not [name for name in commands + options if f"| `{name}" not in manual]


def test_second_up_is_refused_and_harmless(lab):
    pids = [node.pid() for node in lab.nodes]
    assert_one_line(lab.vhfi("up", check=False), "already up")
    assert [node.pid() for node in lab.nodes] == pids


def test_node_names(lab):
    assert lab.vhfi("EXEC", " Node 2", "--", "hostname").stdout == "node2\n"
    assert_one_line(lab.vhfi("exec", "node3", "--", "true", check=False), "node3", "node1, node2")


def test_exec_passes_arguments_unchanged(lab):
    words = ["", "--", "-h", "two  words", "$HOME;`id`*", "'\"\\", "café\n", "x" * 100000]
    result = lab.vhfi("exec", "node1", "--", "printf", r"%s\0", *words)
    assert result.stdout.split("\0")[:-1] == words


@pytest.mark.parametrize("argv, status, stdout, stderr", [
    (["sh", "-c", "echo out; echo err >&2; exit 42"], 42, "out\n", "err\n"),
    (["sh", "-c", "kill -TERM $$"], 143, "", ""),
    (["absent"], 127, "", "vhfi: absent: command not found\n"),
    (["/etc/hosts"], 126, "", "vhfi: /etc/hosts: Permission denied\n"),
])
def test_exec_passes_status_and_streams(lab, argv, status, stdout, stderr):
    result = lab.vhfi("exec", "node1", "--", *argv, check=False)
    assert (result.returncode, result.stdout, result.stderr) == (status, stdout, stderr)


def test_exec_is_binary_safe(lab):
    data = random.Random(1).randbytes(3 << 20) + bytes(range(0xf5, 0xf8)) * 100000
    result = lab.vhfi("exec", "node1", "--", "tee", "/dev/stderr", input=data, text=False)
    assert result.stdout == data and result.stderr == data


def test_exec_returns_with_input_unread(lab):
    assert lab.vhfi("exec", "node1", "--", "head", "-c3", input="x" * (1 << 20)).stdout == "xxx"


@pytest.mark.slow
def test_more_commands_at_once_than_ports(lab):
    numbers = [str(number) for number in range(PORTS + 10)]
    with ThreadPoolExecutor(len(numbers)) as pool:
        echoed = pool.map(lambda number: lab.node1.run("cat", input=number).stdout, numbers)
    assert list(echoed) == numbers


@pytest.mark.slow
@pytest.mark.builtin
def test_ports_are_plugged_in_as_commands_need_them(spare_lab, monkeypatch):
    """Each costs the guest 4 MiB. A user who stays connected to QMP does not hold that up."""
    spare_lab.vhfi("up", "--nodes", 1, timeout=None)
    node = spare_lab.node1
    monkeypatch.chdir(spare_lab.directory / "sockets")
    with socket.socket(socket.AF_UNIX) as user:
        user.connect("node1.qmp.sock")
        assert b"QMP" in user.recv(4096)
        for count in range(1, 4):
            lister = node.popen("sh", "-c", "echo /dev/vport*; exec cat")
            assert len(lister.stdout.readline().split()) == count
    spare_lab.end_processes()
    node.reboot()
    for name in "abcd":
        assert node.popen("sh", "-c", f"echo {name}; exec cat").stdout.readline() == f"{name}\n"


@pytest.mark.slow
def test_killed_client_ends_its_command(lab):
    client = lab.node1.popen("sh", "-c", "timeout 7001 sleep 7001 & echo started; wait")
    assert client.stdout.readline() == "started\n"
    wait_until(lambda: is_running(lab.node1, "^sleep 7001"), "the command to start")
    client.kill()
    wait_until(lambda: not is_running(lab.node1, "sleep 7001"), "the command to end")


@pytest.mark.slow
def test_port_is_clean_after_a_client_dies_in_mid_stream(lab):
    for attempt in range(5):
        with open("/dev/zero") as zeros:
            client = lab.node1.popen("cat", stdin=zeros)
        assert client.stdout.read(1) == "\0"
        client.kill()
        client.wait()
        assert lab.node1.run("cat", input=str(attempt)).stdout == str(attempt)


def test_ctrl_c_reaches_the_command(lab):
    # Unlike bash's `read`, dash's `wait` cannot miss a signal that comes as it begins.
    client = lab.node1.popen("dash", "-c", "trap 'echo caught; kill $!; exit 5' INT;"
                                           " sleep infinity & echo ready; wait")
    assert client.stdout.readline() == "ready\n"
    client.send_signal(signal.SIGINT)
    assert (client.wait(60), client.stdout.read()) == (5, "caught\n")


def test_daemon_outlives_exec_and_may_still_print(lab):
    lab.node1.sh("cd /run; rm -f go done; mkfifo go; (read <go; echo late; touch done) &")
    lab.node1.sh("echo >/run/go")
    wait_until(lambda: lab.node1.sh("test -e /run/done", check=False).returncode == 0, "the daemon")


def test_shell_has_a_terminal_that_follows_the_window(lab):
    ours, theirs = pty.openpty()
    seen = bytearray()

    def resize(rows, columns):
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def answers(line, expected):
        os.write(ours, line)
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 65536))
        return expected in seen

    resize(31, 101)
    settings = termios.tcgetattr(theirs)
    shell = lab.popen("shell", "node2", stdin=theirs, stdout=theirs)
    wait_until(lambda: answers(b"", b"root@node2"), "the prompt")
    wait_until(lambda: answers(b"stty size\n", b"31 101"), "the first size")
    resize(42, 132)
    shell.send_signal(signal.SIGWINCH)
    wait_until(lambda: answers(b"stty size\n", b"42 132"), "the second size")
    os.write(ours, b"exit 9\n")
    wait_until(lambda: answers(b"", b"") and shell.poll() is not None, "the shell to end")
    assert shell.returncode == 9
    assert termios.tcgetattr(theirs) == settings
    os.close(ours)
    os.close(theirs)


def test_guest_is_ready_for_rdma_work(lab):
    node = lab.node2
    assert node.sh("ulimit -l").stdout == "unlimited\n"
    assert "tid_rdma" in node.run("modinfo", "vhfi").stdout
    node.sh("test -d /sys/kernel/tracing/events; test -d /sys/kernel/debug/block")
    node.run("ping", "-c1", "-Mdo", "-s8972", "node1")
    assert "1af4:10f0" in node.run("lspci", "-n").stdout


def test_stock_tools_see_the_adapter(lab):
    for node in lab.nodes:
        assert node.run("ibstat", "-l").stdout == "vhfi_0\n"
        assert re.search(rf"port_lid:\s+{node.lid}\n", node.run("ibv_devinfo").stdout)
        assert "state ACTIVE" in node.run("rdma", "link").stdout


@pytest.mark.slow
def test_perftest_over_soft_roce(lab):
    try:
        for node in lab.nodes:
            node.sh("rdma link add rxe0 type rxe netdev eth0")
        before = counters(lab.node2)
        report = lab.vhfi("perftest", "--", "ib_read_bw", "-d", "rxe0", "-n", "5", "-F").stdout
        assert re.search(r"^ 65536 +5 ", report, re.M)
        assert not growth(lab.node2, before)["rx_bytes"]
    finally:
        for node in lab.nodes:
            node.sh("rdma link delete rxe0; modprobe -r rdma_rxe", check=False)


@pytest.mark.slow
def test_perftest_prints_both_traces(lab):
    output = lab.vhfi("perftest", "--trace", "--", "ib_read_bw", "-n", "5", "-F").stdout
    assert re.search(r"^ 65536 +5 ", output, re.M)
    assert len(re.findall(r"^node2: .* vhfi_rc_completion:", output, re.M)) == 5
    assert re.search(r"^node1: .* vhfi_tid_read_", output, re.M)
    assert set(lab.node1.run("ls", "/sys/kernel/tracing/instances").stdout.split()) <= {"vhfi-cm"}


@pytest.mark.slow
def test_demo_shows_one_read(lab):
    path = f"{TOP / 'tools'}:{os.environ['PATH']}"
    output = subprocess.check_output([TOP / "tools" / "demo.sh"], text=True, timeout=300,
                                     env={**lab.environment, "PATH": path})
    _, report, requester, responder = output.split("\n== ")
    assert "BW average" in report
    assert requester.count(" vhfi_rc_completion:") == 1
    assert " vhfi_rc_ack_do:" in requester.splitlines()[-1]
    assert " vhfi_tid_read_" in requester and " vhfi_tid_read_" in responder


@pytest.mark.slow
def test_perftest_reports_a_server_that_fails(lab):
    argv = ["ib_read_bw", "-d", "absent0"]
    server = lab.node1.run(*argv, check=False)
    result = lab.vhfi("perftest", "--", *argv, check=False)
    assert result.returncode == server.returncode != 0
    assert result.stderr == server.stderr != ""


@pytest.mark.slow
def test_interrupted_perftest_leaves_no_server(lab):
    perftest = lab.popen("perftest", "--", "ib_read_bw", "-D", "600")
    wait_until(lambda: is_running(lab.node2, "^ib_read_bw"), "the client")
    perftest.send_signal(signal.SIGINT)
    assert perftest.wait(60) == 130
    for node in lab.nodes:
        wait_until(lambda: not is_running(node, "^ib_read_bw"), f"{node}'s half to end")


def test_fault_commands(lab):
    lab.vhfi("fault", "add", "node2", "drop,dir=rx,nth=3")
    assert_one_line(lab.vhfi("fault", "add", "node2", "explode", check=False), "explode", "drop")
    assert re.fullmatch(r"node2: .*drop.*nth=3.*\n", lab.vhfi("fault", "list").stdout)
    lab.vhfi("fault", "release")
    lab.vhfi("fault", "clear", "node1")
    assert lab.vhfi("fault", "list", "node2").stdout
    lab.vhfi("fault", "clear")
    assert lab.vhfi("fault", "list").stdout == ""


def test_cable_commands(lab):
    lab.vhfi("cable", "pull", "node2")
    wait_until(lambda: lab.vhfi("status").stdout.count("port DOWN") == 2, "both ports to drop")
    assert "cable pulled" in lab.vhfi("status").stdout.splitlines()[1]
    lab.vhfi("cable", "plug", "node2")
    wait_until(lambda: lab.vhfi("status").stdout.count("port ACTIVE") == 2, "both ports to return")


@pytest.mark.slow
def test_options_of_up_then_a_crash(spare_lab, tmp_path):
    share = tmp_path / "shared, déjà"
    share.mkdir()
    capture = share / "lab.pcap"
    capture.write_text("stale" * 1000)
    spare_lab.vhfi("up", "--cpus", "2", "--share", share, "--capture", capture, "--snaplen", "96",
                   "--fault", "drop,nth=7", "--fault", "NODE2:drop,nth=8")
    node1, node2 = spare_lab.nodes
    assert spare_lab.directory.stat().st_mode & 0o777 == 0o700
    assert sorted(processes_of(spare_lab)) == sorted([node1.pid(), node2.pid()])
    assert b"stale" not in capture.read_bytes()
    rules = spare_lab.vhfi("fault", "list").stdout
    assert re.findall(r"(node\d).*nth=(\d)", rules) == [
        ("node1", "7"), ("node2", "7"), ("node2", "8")]
    node2.sh("nproc >/share/cpus; touch /etc/private; sync")
    assert (share / "cpus").read_text() == node1.run("cat", "/share/cpus").stdout == "2\n"
    node1.sh("test ! -e /etc/private")

    client = node1.popen("sh", "-c", "echo started; exec sleep infinity")
    assert client.stdout.readline() == "started\n"
    os.kill(node1.pid(), signal.SIGKILL)
    assert client.wait(60) == 1 and "node1 has stopped" in client.stderr.read()
    status = spare_lab.vhfi("status", check=False)
    assert status.returncode == 1 and "node1: stopped" in status.stdout

    # As if the dead QEMU's pid had been given to another process.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as bystander:
        (spare_lab.directory / "sockets" / "node1.pid").write_text(str(bystander.pid))
        spare_lab.vhfi("down")
        assert bystander.poll() is None
    assert_nothing_left(spare_lab)


@pytest.mark.slow
def test_run_passes_status_and_cleans_up(spare_lab):
    result = spare_lab.vhfi("run", "--nodes", "1", "--", "vhfi", "exec", "node1", "--",
                            "sh", "-c", "cat; exit 3", input="through", check=False)
    assert (result.returncode, result.stdout) == (3, "through")
    assert_nothing_left(spare_lab)


@pytest.mark.slow
def test_full_disk_stops_the_capture_and_not_the_lab(spare_lab):
    spare_lab.vhfi("up", "--nodes", "1", "--capture", "/dev/full")
    assert "BW average" in spare_lab.vhfi("perftest", "--", "ib_read_bw", "-n", "5", "-F").stdout
    assert "No space left" in spare_lab.vhfi("status").stderr
    assert "No space left" in spare_lab.vhfi("down").stderr


@pytest.mark.slow
def test_ctrl_c_during_boot(spare_lab):
    up = spare_lab.popen("up")
    wait_until(lambda: len(processes_of(spare_lab)) == 2, "both QEMUs")
    up.send_signal(signal.SIGINT)
    assert up.wait(60) == 130 and "Traceback" not in up.stderr.read()
    assert_nothing_left(spare_lab)


@pytest.mark.slow
def test_hung_boot_is_reported_in_time(spare_lab):
    start = time.monotonic()
    up = spare_lab.popen("up", "--nodes", "1", "--boot-timeout", "2")
    os.kill(wait_until(lambda: processes_of(spare_lab), "QEMU")[0], signal.SIGSTOP)
    assert up.wait(60) == 1 and time.monotonic() - start < 30
    assert re.search(r"within 2 s; see .*node1\.console\.log", up.stderr.read())
    assert_nothing_left(spare_lab)


@pytest.mark.slow
def test_exec_that_down_ends_reports_no_crash(spare_lab):
    spare_lab.vhfi("up", "--nodes", 1)
    client = spare_lab.node1.popen("sh", "-c", "echo started; sleep 600")
    assert client.stdout.readline() == "started\n"
    spare_lab.vhfi("down")
    assert client.wait(60) == 1
    assert client.stderr.read() == "vhfi: the lab was taken down while the command ran\n"
