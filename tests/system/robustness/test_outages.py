# SPDX-License-Identifier: GPL-2.0
"""Programs, the driver, the adapter and the VM go away under traffic and resource waits."""

import time
from random import Random

import pytest

from harness.host import NOTHING_IN_USE
from harness.kernel_client import kernel_client, run_scenario
from harness.load import REPEATS, SEED, Load, assert_traffic_works
from harness.outage import DRIVER, FUNCTION, TIMEOUT, kill_shell, pci_address, survive_outage

# This exceeds the time for which a sender waits on a full cable, so some pauses lose packets.
LONGEST_PAUSE_SECONDS = 0.7

pytestmark = pytest.mark.parametrize("repeat", range(REPEATS))


@pytest.fixture
def random(request, repeat):
    return Random(f"{SEED} {request.node.name}")


@pytest.mark.slow
def test_killed_program(rig, random):
    """The killed program is the requester of some transfers and the responder of others."""
    survive_outage(rig, random, random.choice(rig.hosts), kill_shell)


def reload(host):
    assert "in use" in host.node.run("rmmod", "vhfi", check=False).stderr
    kill_shell(host, then="until (($(</sys/module/vhfi/refcnt) == 0)); do sleep 0.01; done;"
                          " rmmod vhfi; modprobe vhfi")


def remove_while_open(host, remove):
    remove()
    assert ("DEVICE_FATAL", 0) in host.events(1)
    kill_shell(host)


def unbind(host):
    address = pci_address(host.node)
    remove_while_open(host, lambda: host.node.sh(f"echo {address} >{DRIVER}/unbind"))
    host.node.sh(f"echo {address} >{DRIVER}/bind")


def unplug(host):
    remove_while_open(host, host.node.unplug)
    host.node.replug()


@pytest.mark.slow
@pytest.mark.parametrize("remove", [reload, unbind,
                                    pytest.param(unplug, marks=pytest.mark.builtin)])
def test_adapter_goes_and_returns(rig, random, remove, request):
    """A kernel client has traffic too, and a retry timer that must not outlive the device."""
    if remove is unplug:
        request.getfixturevalue("one_cpu")

    def cause_outage(host):
        with kernel_client(host.node, "keep_busy=1"):
            host.await_counter("timeouts", host.counter("timeouts") + 1)
            remove(host)

    survive_outage(rig, random, random.choice(rig.hosts), cause_outage)


@pytest.mark.slow
def test_function_reset(rig, random, one_cpu):
    load = Load(rig, random, TIMEOUT)
    random.choice(rig.hosts).put(f"{FUNCTION}/reset", 1)
    for host in rig.hosts:
        load.background.abandon(host)
    for transfer in load.transfers:
        assert transfer.drain().status in ("SUCCESS", "RETRY_EXC_ERR", "REM_OP_ERR")
    for host in rig.hosts:
        load.assert_ends_cleanly(host, ("SUCCESS", "RETRY_EXC_ERR", "REM_OP_ERR"))
    rig.barrier()
    for host in rig.hosts:
        assert host.tid_usage() == NOTHING_IN_USE
        host.events()
    assert_traffic_works(rig)


@pytest.mark.slow
def test_paused_vm_loses_nothing(rig, random):
    load = Load(rig, random, TIMEOUT + 1, background_timeout=TIMEOUT + 1)
    for seconds in 0, random.uniform(0, LONGEST_PAUSE_SECONDS), LONGEST_PAUSE_SECONDS:
        node = random.choice(rig.hosts).node
        node.pause()
        time.sleep(seconds)
        node.resume()
        assert not random.choice(load.transfers).outcome(1).failed
    load.background.finish()
    for transfer in load.transfers:
        transfer.assert_delivers()


def queue_memory(host):
    """Count the vmalloc areas of rdmavt's queues."""
    return sum(" rvt_" in line for line in host.get("/proc/vmallocinfo").splitlines())


@pytest.mark.slow
def test_kernel_client_that_reconnects_leaves_no_memory(rig, repeat):
    before = queue_memory(rig.node1)
    assert before
    with kernel_client(rig.node1.node):
        for _ in range(100):
            run_scenario(rig.node1, "transfers")
    assert queue_memory(rig.node1) <= before
