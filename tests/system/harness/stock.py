# SPDX-License-Identifier: GPL-2.0-only
"""Running stock programs and the examples in a lab, and watching what they do."""

import json
import re
import subprocess
from collections import defaultdict
from contextlib import contextmanager

from harness.host import COUNTERS, TRACING
from harness.lab import TOP, wait_until

# Eight emulated guests may be sharing a busy host.
PROGRAM_TIMEOUT = 600


def example(lab, name, *args):
    """Run an example on the host, as a user does, and return its output."""
    result = subprocess.run([TOP / "examples" / name, *args], env=lab.environment, text=True,
                            stdin=subprocess.DEVNULL, capture_output=True, timeout=PROGRAM_TIMEOUT)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def finish(process):
    """Wait for what Node.popen() started to succeed, and return its output."""
    output, errors = process.communicate(timeout=PROGRAM_TIMEOUT)
    assert process.returncode == 0, output + errors
    return output + errors


def counters(node):
    lines = node.sh(f"cd {COUNTERS}; echo 0 >lifespan; grep . *").stdout.split()
    return {name: int(value) for name, value in (line.split(":") for line in lines)}


def growth(node, before):
    """Return each counter's increase since counters() returned `before`."""
    return {name: value - before[name] for name, value in counters(node).items()}


def resources(node, kind, **wanted):
    """The node's RDMA objects of a kind, such as qp or cm_id, that have these attributes."""
    found = json.loads(node.run("rdma", "-j", "resource", "show", kind).stdout)
    return [it for it in found if wanted.items() <= it.items()]


def await_cm_listener(node, program):
    wait_until(lambda: resources(node, "cm_id", state="LISTEN", comm=program), program)


def fault_hits(node):
    return sum(map(int, re.findall(r"hits=(\d+)", node.qom_get("fault-list"))))


class Trace:
    """The events of one trace system on one node."""

    INSTANCE = f"{TRACING}/instances/stock"

    def __init__(self, node):
        self._node = node

    def events(self):
        """For each name, the text of every event so far."""
        text = self._node.run("cat", f"{self.INSTANCE}/trace").stdout
        kept, written = re.search(r"entries-written: (\d+)/(\d+)", text).groups()
        assert kept == written
        found = defaultdict(list)
        for name, body in re.findall(r" \d+\.\d+: (\w+): (.*)", text):
            found[name].append(body)
        return found

    def await_event(self, name):
        return wait_until(lambda: self.events()[name], f"{name} on {self._node}")


@contextmanager
def tracing(node, system, *names):
    enable = "".join(f"echo 1 >events/{system}/{name}/enable\n" for name in names)
    try:
        node.sh(f"mkdir {Trace.INSTANCE}; cd {Trace.INSTANCE}\n{enable}")
        yield Trace(node)
    finally:
        node.run("rmdir", Trace.INSTANCE)


def assert_no_incident(lab, since=None):
    """A busy host can pause a guest for longer than a QP's timeout, so allow for such a retry."""
    found = lab.explain(last=100, since=since)
    assert all((each["outcome"], each["cause"]) == ("recovered", "unknown")
               for each in found.incidents), str(found)
