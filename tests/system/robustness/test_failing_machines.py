# SPDX-License-Identifier: GPL-2.0
"""A demanding lab: a strict IOMMU, memory above 4 GiB, four CPUs, and machines that fail.

The IOMMU turns any DMA to memory that has been unmapped into a line in the kernel's log.
"""

import os
import re
import signal
from random import Random

import pytest

from harness.kernel_client import kernel_client, load_kernel_client, run_scenario
from harness.lab import Lab
from harness.load import SEED, Load, assert_traffic_works, await_nothing_in_use
from harness.outage import PEER_IS_GONE, TIMEOUT, survive_outage
from harness.rig import SNAPLEN, Rig
from harness.teardown import ENDINGS, interrupt
from harness.traffic import Traffic
from harness.verbs import PAGE
from harness.work import read, write

FRAME_NUMBER = (1 << 55) - 1

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def machines(built, tmp_path_factory):
    lab = Lab(tmp_path_factory.mktemp("machines"))
    yield lab
    lab.vhfi("down")
    (lab.directory / "lab.pcap").unlink(missing_ok=True)


@pytest.fixture
def big_rig(request, machines, guest_programs):
    """Boots the lab again if an earlier test has ended its switch."""
    machines.ensure_up("--switch", "--iommu", "--memory", "5G", "--cpus", 4,
                       "--share", guest_programs, "--capture", machines.directory / "lab.pcap",
                       "--snaplen", SNAPLEN)
    rig = Rig(machines)
    with rig.scenario(request.session):
        yield rig
    rig.stop()
    machines.assert_consoles_clean()


def physical_address(span):
    host = span.block.host
    entry = host.node.run("dd", f"if=/proc/{host.pid}/pagemap", "bs=8", "count=1",
                          f"skip={span.addr // PAGE}", text=False).stdout
    return (int.from_bytes(entry, "little") & FRAME_NUMBER) * PAGE


def test_traffic_passes(big_rig):
    rig = big_rig
    for host in rig.hosts:
        assert host.get("/sys/class/infiniband/vhfi_0/device/iommu_group/type") == "DMA\n"
        assert host.get("/sys/devices/system/cpu/online") == "0-3\n"
        assert physical_address(host.buffer(PAGE)) >= 1 << 32
    assert_traffic_works(rig)
    Traffic(SEED).run(rig, rig.pair() + rig.pair(mtu=1024), 40)
    with kernel_client(rig.node1.node):
        run_scenario(rig.node1, "transfers")


def test_no_dma_outlives_its_mapping(big_rig):
    random = Random(SEED)
    for request in read, write:
        for side in "requester", "responder":
            for ending in "deregister", random.choice(list(ENDINGS)):
                interrupt(big_rig, random, ending, request, side)


def test_reboot(big_rig):
    """A kernel client's retry timer goes on expiring while the driver shuts down."""
    def cause_outage(host):
        load_kernel_client(host.node, "keep_busy=1")
        host.await_counter("timeouts", host.counter("timeouts") + 1)
        host.node.reboot()

    random = Random(SEED)
    survive_outage(big_rig, random, random.choice(big_rig.hosts), cause_outage)


def test_killed_qemu(machines, big_rig):
    def cause_outage(host):
        os.kill(host.node.pid(), signal.SIGKILL)
        machines.vhfi("restart", host.node.name)

    random = Random(SEED)
    survive_outage(big_rig, random, random.choice(big_rig.hosts), cause_outage)


def test_killed_switch(machines, big_rig):
    """The switch stays dead here, so only loopback traffic can be tried afterwards."""
    rig = big_rig
    load = Load(rig, Random(SEED), TIMEOUT)
    status = machines.vhfi("status").stdout
    os.kill(int(re.search(r"switch: running, pid (\d+)", status)[1]), signal.SIGKILL)
    for host in rig.hosts:
        load.background.abandon(host)
    for host in rig.hosts:
        load.assert_ends_cleanly(host, PEER_IS_GONE)
        assert ("PORT_ERR", 0) in host.events(1)
        host.changed.update(host.blocks)
    rig.verify()
    rig.stop()
    rig.start()
    for host in rig.hosts:
        await_nothing_in_use(host)
    assert_traffic_works(rig, loopback=True)
