# SPDX-License-Identifier: GPL-2.0-only
"""A lab of real guests, as the tests use it."""

import os
import re
import subprocess
import tempfile
import time
from pathlib import Path

from vhfilab import lab as state
from vhfilab import qmp
from vhfilab.session import Session

TOP = Path(__file__).resolve().parents[2]
VHFI = TOP / "tools" / "vhfi"
TIMEOUT = 120
KERNEL_TROUBLE = re.compile(
    r"WARNING:|BUG:|kernel BUG|Oops|Call Trace:|general protection fault|UBSAN:"
    r"|blocked for more than|detected stall|nobody cared")


def wait_until(condition, what, timeout=60):
    """Poll until condition() is true, and return what it returned."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"waited {timeout} s for {what}"
        time.sleep(0.05)
    return value


def _checked(result, check):
    assert not check or result.returncode == 0, (
        f"{result.args} exited with {result.returncode}\n{result.stdout}\n{result.stderr}")
    return result


class Node:
    def __init__(self, lab, node):
        self._lab = lab
        self._node = node
        self.name = node.name
        self.lid = node.number
        self.console_log = node.console_log

    def __repr__(self):
        return self.name

    def pid(self):
        """Of its QEMU, or None if that has ended."""
        return self._node.pid()

    def run(self, *argv, check=True, input=None, timeout=TIMEOUT, text=True):
        """Run a program in the guest and return a subprocess.CompletedProcess."""
        argv = [str(word) for word in argv]
        with tempfile.TemporaryFile() as stdin, Session(self._node, argv, timeout) as session:
            stdin.write(input.encode() if isinstance(input, str) else input or b"")
            stdin.seek(0)
            status, *output = session.collect(stdin.fileno())
        if text:
            output = [stream.decode(errors="replace") for stream in output]
        return _checked(subprocess.CompletedProcess([self.name, *argv], status, *output), check)

    def sh(self, script, **options):
        """Run a script with `bash -e`; otherwise as run()."""
        return self.run("bash", "-ec", script, **options)

    def popen(self, *argv, **options):
        """Start a program in the guest. Killing the subprocess.Popen ends it."""
        return self._lab.popen("exec", self.name, "--", *argv, **options)

    def qom_get(self, name):
        return qmp.qom_get(self._node, name)

    def qom_set(self, name, value):
        qmp.qom_set(self._node, name, value)


class Lab:
    def __init__(self, directory):
        self.directory = Path(directory)
        self.environment = {**os.environ, "VHFI_LAB": str(directory)}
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
        return _checked(subprocess.run([VHFI, *map(str, args)], env=self.environment, input=input,
                                       capture_output=True, text=text, timeout=timeout), check)

    def popen(self, *args, **options):
        """Start the command, by default with text pipes for all three streams."""
        pipe = subprocess.PIPE
        options = {"stdin": pipe, "stdout": pipe, "stderr": pipe, "text": True, **options}
        process = subprocess.Popen([VHFI, *map(str, args)], env=self.environment, **options)
        self._started.append(process)
        return process

    def end_processes(self):
        """End whatever popen() started and is still running."""
        while self._started:
            process = self._started.pop()
            process.kill()
            process.wait()
