# SPDX-License-Identifier: GPL-2.0
"""Loads the test module in tests/guest/kernel, runs its scenarios, and drives its QPs."""

from collections import defaultdict, deque
from contextlib import contextmanager
from dataclasses import dataclass, replace

import pytest

from harness.host import Host
from harness.queue_pair import QueuePair
from harness.verbs import ALL_ACCESS, Event, WcFlag
from harness.verbs_shell import Refused
from harness.work import Work

_NAME = "vhfi_test_client"
_COMMAND = f"/sys/module/{_NAME}/parameters/command"
STALL = f"/sys/module/{_NAME}/parameters/stall"
_CQ_SIZE = 256
# The kernel's number, which libibverbs lacks
_WR_REG_MR = 0x20


def load_kernel_client(node, *parameters):
    node.run("insmod", f"/share/{_NAME}.ko", *parameters)


@contextmanager
def kernel_client(node, *parameters):
    load_kernel_client(node, *parameters)
    try:
        yield
    finally:
        node.run("rmmod", _NAME)


def run_scenario(host, scenario, **parameters):
    try:
        for name, value in {**parameters, "run": scenario}.items():
            host.put(f"/sys/module/{_NAME}/parameters/{name}", value)
    except Refused:
        pytest.fail(host.kernel_log(), pytrace=False)


@dataclass
class RegMr(Work):
    """A REG_MR of the key in `remote`."""

    access: int = ALL_ACCESS
    completes_as = _WR_REG_MR

    def words(self, datagram_target=None):
        return [*super().words()[:-3], "mr", self.remote.mr, self.remote.rkey, self.access]


def reg_mr(span, **options):
    return RegMr(_WR_REG_MR, 0, [], span, **options)


class _KernelShell:
    """Passes verbs commands to the module, in order with the verbs shell's own commands."""

    _FILE_COMMANDS = {"get", "put", "directory", "log"}

    def __init__(self, shell):
        self._shell = shell
        self.start, self.wait = shell.start, shell.wait
        self.post = ["post"]

    def tell(self, name, *words):
        if name in self._FILE_COMMANDS:
            return self._shell.tell(name, *words)
        words = [*(self.post if name == "post" else [name]), *words]
        self._shell.tell("put", _COMMAND, ",".join(
            word if isinstance(word, str) else str(int(word)) for word in words))

    def ask(self, name, *words):
        self.tell(name, *words)
        return self.wait() if name in self._FILE_COMMANDS else self._shell.ask("get", _COMMAND)


class KernelHost(Host):
    """A guest whose QPs, CQs and MRs are the kernel's. All else is still that of `user`."""

    with_inv = WcFlag.KERNEL_WITH_INV

    def __init__(self, rig, user):
        self.user = user
        self.shell = _KernelShell(user.shell)
        self.completions, self._unclaimed, self._queues = [], defaultdict(deque), {}
        self.shell.tell("clean")
        self.cq = self.create_cq(_CQ_SIZE)
        # A QP of its own registers the MRs, so that the test's QPs have no extra requests.
        self._registrar = QueuePair(rig, self, 0)
        self._registrar.connect(self._registrar)

    def __getattr__(self, name):
        return getattr(self.user, name)

    def allocate_mr(self, span):
        """Return the span with the key of a new MR, which no REG_MR has made valid yet."""
        key, mr = self.numbers("mr", span.addr, span.size)
        return replace(span, lkey=key, rkey=key, mr=mr)

    def register(self, span, access=ALL_ACCESS):
        span = self.allocate_mr(span)
        self._registrar.queue(reg_mr(span, access=access))
        self._registrar.account()
        return span

    def buffer(self, size, offset=0):
        span = self.user.buffer(size, offset)
        return self.register(span) if size else span

    def post_on(self, event, qp, *works):
        """Have the handler of the next such event post the requests. Post no other meanwhile."""
        qp.prepare(*works)
        self.shell.post = ["post_on", Event[event]]
        qp.queue(*works)
        self.shell.post = ["post"]
        qp.rig.flush()


@contextmanager
def kernel_hosts(rig, session):
    """Yield a function that moves a node's later QPs and MRs into its kernel."""
    users, moved, failures = rig.hosts, [], session.testsfailed

    def in_kernel(host):
        moved.append(KernelHost(rig, host))
        setattr(rig, host.node.name, moved[-1])

    try:
        yield in_kernel
        if session.testsfailed == failures:
            rig.hosts = moved
            rig.check_leftovers()
    finally:
        rig.hosts = rig.node1, rig.node2 = users
        for host in moved:
            if host.user.shell.alive:
                host.ask("clean")
