# SPDX-License-Identifier: GPL-2.0-only
"""The options that shape a lab's machines, and what can be done to them.

Each boot is slow, so the tests share one lab that has every option.
"""

import errno
import os
import re
import shlex
import socket
import stat
import subprocess
import time
from pathlib import Path

import pytest

from harness.host import PARAMETERS
from harness.lab import KERNEL_TROUBLE, Lab, assert_one_line, wait_until
from harness.rig import SNAPLEN, Rig
from harness.stock import finish
from harness.verbs import MIB
from harness.work import read, send, write

NOBODY = 65534
BOOT_ID = "/proc/sys/kernel/random/boot_id"


@pytest.fixture(scope="module")
def options(guest_programs, tmp_path_factory):
    return ["--kernel", "6.1", "--memory", "5 GiB", "--iommu", "--gdb", "--package", "Hello",
            "--param", "tid_threshold=20480", "--param", "Node2: TID-threshold = 12288",
            "--share", guest_programs, "--snaplen", SNAPLEN,
            "--capture", tmp_path_factory.mktemp("capture") / "à, b.pcap"]


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("custom") / "a lab, café")
    yield lab
    lab.vhfi("down")


@pytest.fixture
def custom(module_lab, options):
    """Boots the lab again if an earlier test has ended a node."""
    module_lab.ensure_up(*options)
    yield module_lab
    module_lab.end_processes()


def assert_traffic_passes(lab, request):
    rig = Rig(lab)
    try:
        with rig.scenario(request.session):
            for qp in rig.pair():
                qp.run(read(MIB), write(MIB), send())
                assert qp.host.counter("tid_reads") == 1
    finally:
        rig.stop()
    for node in lab.nodes:
        assert not KERNEL_TROUBLE.search(node.run("dmesg").stdout)


def test_guest_has_what_was_asked_for(custom):
    release, kib, iommu, greeting = custom.node1.sh(
        "uname -r; awk '/MemTotal/ { print $2 }' /proc/meminfo;"
        "cat /sys/class/infiniband/vhfi_0/device/iommu_group/type; hello").stdout.splitlines()
    assert release.startswith("6.1.")
    assert 4.5 < int(kib) / 2**20 < 5
    assert iommu == "DMA"  # a lazy one is DMA-FQ
    assert greeting == "Hello, world!"


def test_parameters_reach_their_nodes_and_outlast_a_reload(custom):
    custom.node1.sh("modprobe -r vhfi; modprobe vhfi")
    assert [node.run("cat", f"{PARAMETERS}/tid_threshold").stdout for node in custom.nodes] == [
        "20480\n", "12288\n"]
    wait_until(lambda: custom.vhfi("status").stdout.count("port ACTIVE") == 2, "the ports")


def test_older_kernels_trace_buffer_has_its_full_size_beside_an_instance(custom):
    kib = custom.node2.sh("modprobe rdma_cm; cat /sys/kernel/tracing/buffer_size_kb").stdout
    assert int(kib.split()[0]) > 1024


def test_traffic_on_the_older_kernel_behind_an_iommu(custom, request):
    assert_traffic_passes(custom, request)


@pytest.mark.slow
def test_two_labs_side_by_side(custom, lab):
    runs = [each.popen("perftest", "--", "ib_read_bw", "-n", 5, "-F") for each in (custom, lab)]
    for run in runs:
        assert re.search(r"^ 65536 +5 ", finish(run), re.M)
    assert lab.node1.run("hello", check=False).returncode == 127


def test_dry_run_prints_what_runs(custom, options):
    first, *lines = custom.vhfi("up", "--dry-run", *options).stdout.splitlines()
    assert shlex.split(first)[-2:] == ["cd", os.readlink(f"/proc/{custom.node1.pid()}/cwd")]
    assert [shlex.split(line) for line in lines] == [
        [*Path(f"/proc/{node.pid()}/cmdline").read_text().split("\0")[:-1], "&"]
        for node in custom.nodes]


def test_gdb_stops_a_node_and_lets_it_go(custom, monkeypatch):
    monkeypatch.chdir(custom.directory / "sockets")
    with socket.socket(socket.AF_UNIX) as gdb:
        gdb.settimeout(60)
        gdb.connect("node2.gdb.sock")
        wait_until(lambda: not custom.node2.monitor("query-status")["running"], "the stop")
        gdb.sendall(b"+$D#44")
        replies = b""
        while b"$OK#" not in replies:
            replies += gdb.recv(4096) or pytest.fail(f"QEMU hung up after {replies}")
    assert custom.node2.run("hostname").stdout == "node2\n"


def test_another_user_cannot_reach_the_sockets(custom):
    probe = ("import os, socket, sys; os.stat('sockets')\n"
             "for name in sys.argv[1:]: print(socket.socket(socket.AF_UNIX).connect_ex(name))")
    sockets = [path.relative_to(custom.directory) for path in custom.directory.rglob("*")
               if stat.S_ISSOCK(path.stat().st_mode)]
    assert {"cable.sock", "node1.qmp.sock", "node1.gdb.sock"} <= {path.name for path in sockets}
    stranger = (["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
                if os.geteuid() == 0
                else ["unshare", "--map-auto", "--map-root-user", "--setuid=1", "--setgid=1"])
    # A lab directory that the user made would usually be readable by others.
    custom.directory.chmod(0o755)
    answers = subprocess.check_output([*stranger, "/usr/bin/python3", "-Ic", probe, *sockets],
                                      cwd=custom.directory, text=True)
    assert answers.split() == [str(errno.EACCES)] * len(sockets)


@pytest.mark.slow
def test_unplug_and_reboot(custom, request):
    node1, node2 = custom.nodes
    node1.unplug()
    assert "1af4:10f0" not in node1.run("lspci", "-n").stdout
    assert f"node1: running, pid {node1.pid()}, port absent\n" in custom.vhfi("status").stdout
    node1.replug()

    before = node2.sh(f"tee /root/kept <{BOOT_ID}").stdout
    bystander = node2.popen("sh", "-c", "echo started; exec sleep infinity")
    assert bystander.stdout.readline() == "started\n"
    node2.reboot()
    assert bystander.wait(60) == 1 and "node2 rebooted" in bystander.stderr.read()
    kept, now = node2.sh(f"cat /root/kept {BOOT_ID}").stdout.splitlines(True)
    assert kept == before != now
    node2.run("ping", "-c1", "node1")
    assert_traffic_passes(custom, request)


@pytest.mark.slow
def test_panic_and_poweroff_end_a_node(custom):
    assert_one_line(custom.vhfi("exec", "node2", "--", "sh", "-c", "echo c >/proc/sysrq-trigger",
                                check=False), "kernel panic", "node2.console.log")
    assert_one_line(custom.vhfi("exec", "node1", "--", "poweroff", check=False), "has stopped")
    wait_until(lambda: not any(node.pid() for node in custom.nodes), "both QEMUs to end")


@pytest.mark.slow
def test_rebooted_node_rejoins_a_managed_subnet(cluster):
    node = cluster.nodes[-1]
    before = node.run("cat", BOOT_ID).stdout
    node.reboot()
    assert node.run("cat", BOOT_ID).stdout != before
    node.run("ping", "-c1", "node1-ib")


@pytest.mark.slow
def test_value_that_the_driver_refuses_is_named(spare_lab):
    result = spare_lab.vhfi("up", "--nodes", 1, "--param", "tid_rdma=perhaps", check=False)
    assert result.returncode == 1
    assert re.search("failed to boot: .*perhaps.*tid_rdma", result.stderr.splitlines()[-1])
    # A failed boot ends in a panic, which spare_lab would take for a kernel bug.
    (spare_lab.directory / "node1.console.log").unlink()


def test_guests_know_the_rate_of_their_clock(lab):
    """Two guests that had measured it would disagree. The host's clock then bounds a guest's.

    BogoMIPS follow from the TSC's rate. "cpu MHz" is another figure, which a guest still measures.
    """
    assert len({node.sh("grep -m 1 bogomips /proc/cpuinfo").stdout for node in lab.nodes}) == 1

    def reading():
        before = time.monotonic()
        return before, float(lab.node1.sh("cat /proc/uptime").stdout.split()[0]), time.monotonic()

    first = reading()
    last = wait_until(lambda: (now := reading())[1] > first[1] + 2 and now, "the guest's clock")
    assert 0.98 * (last[0] - first[2]) < last[1] - first[1] < 1.02 * (last[2] - first[0])
