# SPDX-License-Identifier: GPL-2.0
"""Each of the driver's allocations fails in turn. This needs the debug kernel."""

import errno
import itertools
import re
from contextlib import contextmanager

import pytest

from harness.host import DEBUGFS
from harness.kernel_client import STALL, kernel_client
from harness.lab import KERNEL_TROUBLE, wait_until
from harness.load import assert_traffic_works
from harness.outage import DRIVER, pci_address, restart_shells, restore_parameters
from harness.queue_pair import QueuePair, shared_receive_queue
from harness.verbs import MIB
from harness.verbs_shell import Refused
from harness.window import Window
from harness.work import read

FAIL_NTH = "/proc/self/fail-nth"
MAKE_IT_FAIL = "/proc/self/make-it-fail"
INJECTORS = ["/sys/kernel/debug/failslab", "/sys/kernel/debug/fail_page_alloc"]
# An allocation counts if the driver is within this many frames of the injector. That reaches
# through kvmalloc(), devres and the DMA API, and leaves out most of what the core does.
STACK_DEPTH = 10
# The allocators print a stack when they fail, which is no fault of their caller.
ALLOCATOR_REPORT = re.compile(
    r"(vmalloc error|page allocation failure|percpu: allocation failed).*?</TASK>", re.DOTALL)


def configure(node, **settings):
    node.sh("".join(f"echo {value} >{injector}/{name.replace('_', '-')}\n"
                    for injector in INJECTORS for name, value in settings.items()))


def code_of(node, function):
    symbols = node.run("grep", "-w", "-A1", "-m1", function, "/proc/kallsyms").stdout
    return [f"0x{line.split()[0]}" for line in symbols.splitlines()]


def code_of_driver(node):
    size, start = re.search(r"^vhfi (\d+) .* (0x\w+)", node.run("cat", "/proc/modules").stdout,
                            re.MULTILINE).groups()
    return start, hex(int(start, 16) + int(size))


@contextmanager
def injection(rig, node, function=None):
    """In a task with make-it-fail set, fail the allocation that fail-nth picks and all after."""
    start, end = code_of(node, function) if function else code_of_driver(node)
    configure(node, require_start=start, require_end=end, stacktrace_depth=STACK_DEPTH,
              ignore_gfp_wait=0, verbose=0, task_filter=1, times=-1, probability=100)
    # The kernel ignores a failure to make /proc/irq/N's files, and then warns as it removes them.
    first, following = code_of(node, "register_irq_proc")
    configure(node, reject_start=first, reject_end=following)
    node.sh(f"echo 0 >{INJECTORS[1]}/min-order")
    try:
        yield
    finally:
        configure(node, probability=0)
    log = ALLOCATOR_REPORT.sub("", rig.node1.kernel_log())
    assert not KERNEL_TROUBLE.search(log), log


def refusals(host, call):
    """Fail the call's first allocation, then its second, and so on until it makes no more."""
    codes = []
    for nth in itertools.count(1):
        host.put(FAIL_NTH, nth)
        host.put(MAKE_IT_FAIL, 1)
        try:
            call()
        except Refused as refusal:
            codes.append(refusal.errno)
        host.put(MAKE_IT_FAIL, 0)
        unspent = int(host.get(FAIL_NTH))
        host.put(FAIL_NTH, 0)
        if unspent:
            return codes


def register(rig):
    # Its page list has two chunks.
    span = rig.node1.buffer(2 * MIB + 1)
    return lambda: rig.node1.register(span)


def resize_srq(rig):
    srq = shared_receive_queue(rig.node1)
    return lambda: rig.node1.ask("srq_resize", srq.id, 100)


CALLS = {
    "register": register,
    "window": lambda rig: lambda: Window(rig.node1, 2),
    "resize_srq": resize_srq,
    "create_qp": lambda rig: lambda: QueuePair(rig, rig.node1, 0),
    "read_record": lambda rig: lambda: rig.node1.get(f"{DEBUGFS}/record"),
}


@pytest.mark.parametrize("name", CALLS)
def test_call_fails_cleanly(rig, name):
    call = CALLS[name](rig)
    with injection(rig, rig.node1.node):
        codes = refusals(rig.node1, call)
    print(f"{name} was refused {len(codes)} times")
    assert set(codes) == {errno.ENOMEM}
    assert_traffic_works(rig)


def test_responder_allocates_nothing(rig):
    a, b = rig.pair()
    source = b.host.register(b.host.buffer(MIB))
    with injection(rig, b.host.node):
        configure(b.host.node, task_filter=0)
        a.run(read(64, remote=source), read(MIB, remote=source))
        b.host.deregister(source)


# There are some 600 probes: rdmavt allocates for each entry of the two MAD QPs' send queues.
PROBES_SECONDS = 400
PROBES = f"""
    echo $1 >{DRIVER}/unbind
    for ((nth = 1, unspent = 0; !unspent; nth++)); do
        echo $nth >{FAIL_NTH}
        echo 1 >{MAKE_IT_FAIL}
        echo $1 >{DRIVER}/bind || echo refused
        echo 0 >{MAKE_IT_FAIL}
        read -r unspent <{FAIL_NTH}
        echo 0 >{FAIL_NTH}
        if [[ -e {DRIVER}/$1 ]]; then
            ((unspent)) || echo $1 >{DRIVER}/unbind
        else
            [[ ! -e /sys/class/infiniband/vhfi_0 && ! -e {DEBUGFS} ]]
            [[ $(</proc/interrupts) != *vhfi* ]]
        fi
    done
"""


def test_probe_fails_cleanly(rig):
    node = rig.node1.node
    address = pci_address(node)
    restore_parameters(rig)
    rig.stop()
    with injection(rig, node):
        result = node.run("bash", "-ec", PROBES, "bash", address, timeout=PROBES_SECONDS)
        restart_shells(rig)
    print(f"probe was refused {result.stdout.count('refused')} times")
    assert "Cannot allocate memory" in result.stderr
    assert_traffic_works(rig)


# It maps the busy poll page, and first reads it when the driver has let the device go.
EARLY_PROGRAM = """
import ctypes, os
from pyverbs.device import Context

context = Context(name="vhfi_0")
page, = [int(line.partition("-")[0], 16) for line in open("/proc/self/maps") if "busy-poll" in line]
print("mapped", flush=True)
input()
os._exit(ctypes.c_uint32.from_address(page).value)
"""


def test_probe_fails_after_a_program_has_opened_the_device(rig):
    """The core's last step, which can fail, is to show the device in other network namespaces."""
    node = rig.node1.node
    address = pci_address(node)
    restore_parameters(rig)
    rig.stop()
    with injection(rig, node, "add_one_compat_dev"):
        with kernel_client(node):
            node.sh(f"echo {address} >{DRIVER}/unbind; ip netns add other; echo 1 >{STALL}")
            try:
                probe = node.popen("bash", "-c",
                                   f"echo 1 >{MAKE_IT_FAIL}; echo {address} >{DRIVER}/bind")
                wait_until(lambda: not node.run("ibv_devinfo", check=False).returncode, "uverbs")
                program = node.popen("python3", "-c", EARLY_PROGRAM)
                assert program.stdout.readline() == "mapped\n"
            finally:
                node.sh(f"echo 0 >{STALL}")
            assert "Cannot allocate memory" in probe.stderr.read()
        with node.mmio_reads() as reads:
            assert (program.communicate("\n"), program.returncode) == (("", ""), 0)
            assert "'vhfi-busy-poll'" not in reads.read()
        node.sh(f"ip netns delete other; echo {address} >{DRIVER}/bind")
        restart_shells(rig)
    assert_traffic_works(rig)
