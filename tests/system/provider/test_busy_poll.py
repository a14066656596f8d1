# SPDX-License-Identifier: GPL-2.0
"""A program that polls in vain lends its emulated CPU to the device.

The loops in robustness/test_outages.py do so too, through an unplug and a function reset.
"""

from random import Random

import pytest

from harness.lab import wait_until
from harness.load import SEED, Transfer
from harness.work import read, write

pytestmark = pytest.mark.provider

BUSY_POLL_OFFSET = 1 << 44
READS = "memory_region_ops_read"


def test_polling_program_reads_the_bar_unless_its_cpu_is_real(lab, rig):
    host = rig.node1
    emulated = not host.node.monitor("query-kvm")["enabled"]
    offsets = [int(line.split()[2], 16) for line in host.get(f"/proc/{host.pid}/maps").splitlines()
               if "/uverbs" in line]
    assert (BUSY_POLL_OFFSET in offsets) == emulated

    transfers = [Transfer(rig, request, Random(SEED)) for request in (read, write)]
    with open(lab.directory / "node1.qemu.log") as log:
        log.read()
        host.node.monitor("trace-event-set-state", name=READS, enable=True)
        try:
            wait_until(lambda: not emulated or "'vhfi-busy-poll'" in log.read(), "a busy poll")
        finally:
            host.node.monitor("trace-event-set-state", name=READS, enable=False)
    for transfer in transfers:
        transfer.assert_delivers()
