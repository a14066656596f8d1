# SPDX-License-Identifier: GPL-2.0-only
"""A lab of real guests, as the tests use it."""

import os
import re
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import vhfilab
from vhfilab.control import qmp
from vhfilab.lab import machine, startup, state
from vhfilab.lab.settings import DEFAULT_KERNEL, slowdown

TOP = Path(__file__).resolve().parents[3]
VHFI = TOP / "tools" / "vhfi"
KERNEL = os.environ.get("VHFI_TEST_KERNEL") or DEFAULT_KERNEL
DISTRO = "debian13"
PROVIDER = os.environ.get("VHFI_TEST_PROVIDER") or "vhfi"
ATTACH = os.environ.get("VHFI_TEST_ATTACH") or "builtin"
# This module multiplies every time limit by SLOWDOWN, to allow for a debug kernel.
SLOWDOWN = slowdown(KERNEL)
TIMEOUT = 120
MMIO_READS = "memory_region_ops_read"
KERNEL_TROUBLE = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Call Trace:|general protection fault|UBSAN:"
    r"|blocked for more than|detected stall|nobody cared|DMAR: [^\n]* fault|got no answer"
    r"|NETDEV WATCHDOG")


def wait_until(condition, what, timeout=60):
    """Poll until condition() is true, and return what it returned."""
    timeout *= SLOWDOWN
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return value


def build(script, *arguments):
    """Run a script that makes a cached product, and return the product's path."""
    return Path(subprocess.check_output([TOP / script, *arguments], text=True).rstrip("\n"))


def _command_line(args):
    """Add the kernel and the system first, so that a test's own options override them."""
    words = [str(word) for word in args]
    if words[:1] in (["up"], ["run"]):
        words[1:1] = ["--kernel", KERNEL, "--distro", DISTRO, "--attach", ATTACH,
                      *["--provider=stock"] * (PROVIDER == "stock")]
    elif words[:1] == ["bench"]:
        words[1:1] = ["--distro", DISTRO]
    return [VHFI, *words]


def assert_one_line(result, *words):
    assert result.returncode != 0
    assert result.stderr.startswith("vhfi: ") and result.stderr.count("\n") == 1, result.stderr
    for word in words:
        assert word in result.stderr


def assert_program_refuses(program, args, directory, status, cause):
    """It says why in one line, and leaves nothing in the empty directory where it ran."""
    result = subprocess.run([program, *args], cwd=directory, capture_output=True, text=True,
                            timeout=TIMEOUT)
    assert result.returncode == status
    assert re.fullmatch(f"{program.name}: .*{cause}.*\n", result.stderr)
    assert not list(directory.iterdir())


def _checked(result, check):
    assert not check or result.returncode == 0, (
        f"{result.args} exited with {result.returncode}\n{result.stdout}\n{result.stderr}")
    return result


class Node(vhfilab.Node):
    """Adds what only vhfi's own tests need. Its commands run on the guest's disk, as vhfi's do."""

    def __init__(self, lab, node):
        super().__init__(state.Lab(lab.directory), node, set())
        self._harness = lab
        self.lid = node.number

    def _entry(self):
        return None

    def pid(self):
        """Return the pid of the node's QEMU, or None if it has exited."""
        return self._node.pid()

    def run(self, *argv, check=True, input=None, timeout=TIMEOUT, text=True):
        """Run a program in the guest and return a subprocess.CompletedProcess."""
        with self._launch([str(word) for word in argv], input or b"") as program:
            result = program.wait(timeout * SLOWDOWN, check)
        if not text:
            result.stdout, result.stderr = bytes(program.raw_stdout), bytes(program.raw_stderr)
        return result

    def sh(self, script, **options):
        """Run a script with `bash -e`; otherwise as run()."""
        return self.run("bash", "-ec", script, **options)

    def popen(self, *argv, **options):
        """Start a program in the guest. Killing the subprocess.Popen ends it."""
        return self._harness.popen("exec", self.name, "--", *argv, **options)

    def qom_get(self, name):
        return self._adapter.get(name)

    def qom_set(self, name, value):
        self._adapter.set(name, value)

    def monitor(self, command, **arguments):
        """Run a QMP command."""
        return qmp.ask(self._node, command, **arguments)

    @contextmanager
    def mmio_reads(self):
        """Yield a file in which QEMU logs each read of a device, with the name of its region."""
        with self._node.log.open() as log:
            log.read()
            self.monitor("trace-event-set-state", name=MMIO_READS, enable=True)
            try:
                yield log
            finally:
                self.monitor("trace-event-set-state", name=MMIO_READS, enable=False)

    def pause(self):
        self.monitor("stop")

    def resume(self):
        self.monitor("cont")

    @contextmanager
    def on_one_cpu(self):
        """QEMU 10 can send one CPU's access to the wrong device while another changes a BAR."""
        others = self.sh("grep -lsx 1 /sys/devices/system/cpu/cpu[1-9]*/online || :").stdout.split()
        for online in others:
            self.sh(f"echo 0 >{online}")
        try:
            yield
        finally:
            for online in others:
                self.sh(f"echo 1 >{online}")

    def has_adapter(self):
        return self._adapter.is_present()

    def unplug(self):
        """Hot-unplug the adapter, and return once it is gone."""
        self._adapter.unplug(TIMEOUT * SLOWDOWN)

    def replug(self):
        """Plug in a new adapter, and return once its port is ACTIVE."""
        with self.on_one_cpu():
            self._adapter.plug(machine.device(self._adapter, self._lab.settings()))
            wait_until(lambda: startup.port_state(self._adapter, TIMEOUT * SLOWDOWN) == "ACTIVE",
                       f"{self}'s new adapter")

    def reboot(self):
        """Reboot the guest, and return once its port is ACTIVE again."""
        self._harness.vhfi("exec", self.name, "--", "reboot", "-f")


class Lab:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.environment = {**os.environ, "VHFI_LAB": str(directory)}
        self.api = vhfilab.Lab.attach(directory)
        self._started = []

    @property
    def nodes(self):
        return [Node(self, node) for node in state.Lab(self.directory).nodes()]

    @property
    def node1(self):
        return self.nodes[0]

    @property
    def node2(self):
        return self.nodes[1]

    def vhfi(self, *args, check=True, input=None, timeout=TIMEOUT, text=True):
        """Run the command on this lab and return a subprocess.CompletedProcess."""
        if input is None:
            input = "" if text else b""
        result = subprocess.run(_command_line(args), env=self.environment, input=input, text=text,
                                capture_output=True, timeout=timeout and timeout * SLOWDOWN)
        return _checked(result, check)

    @contextmanager
    def booted(self, *options):
        """Keep the lab up for the block, and then check its consoles."""
        try:
            self.vhfi("up", *options, timeout=None)
            yield self
        finally:
            self.vhfi("down")
        # Each test checks only its own part of the logs, which leaves out the boot.
        self.assert_consoles_clean()

    def ensure_up(self, *options):
        """Boot the lab, unless all of it is running."""
        if self.vhfi("status", check=False).returncode:
            self.vhfi("down")
            self.vhfi("up", *options, timeout=None)

    def assert_consoles_clean(self):
        """Check the kernels' messages, including those from before a reboot or `down`."""
        for path in self.directory.glob("*.console.log"):
            log = path.read_text(errors="replace")
            assert not KERNEL_TROUBLE.search(log), f"{path.name}:\n{log}"

    def popen(self, *args, **options):
        """Start the command, by default with text pipes for all three streams."""
        pipe = subprocess.PIPE
        options = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "text": True, **options}
        process = subprocess.Popen(_command_line(args), env=self.environment, **options)
        self._started.append(process)
        return process

    def end_processes(self):
        """End whatever popen() started and is still running."""
        while self._started:
            process = self._started.pop()
            process.kill()
            process.wait()
