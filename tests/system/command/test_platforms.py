# SPDX-License-Identifier: GPL-2.0-only
"""A short set of tests for the guests and kernels on which the whole suite does not run.

test_machine.py has Linux 6.1.
"""

import re
from random import Random

import pytest

from harness import conformance
from harness.lab import Lab, build, wait_until
from harness.load import SEED
from harness.threads import busy_threads
from vhfilab.errors import LabError

pytestmark = pytest.mark.slow

# --distro and --kernel, and what the guest then says of them
PLATFORMS = {("debian12", "6.12"): r"12\.\d+\n6\.12\.", ("debian13", "latest"): r"13\.\d+\n[7-9]\."}


@pytest.fixture(scope="module", params=PLATFORMS, ids="-".join)
def platform(request):
    return request.param


@pytest.fixture(scope="module")
def other(platform, tmp_path_factory):
    distro, kernel = platform
    lab = Lab(tmp_path_factory.mktemp("platform"))
    try:
        lab.vhfi("up", "--distro", distro, "--kernel", kernel, "--cpus", 2, "--sm",
                 "--share", build("tests/guest/build.sh", distro), timeout=None)
        yield lab
    finally:
        lab.end_processes()
        lab.vhfi("down")
    lab.assert_consoles_clean()


def test_guests_are_what_was_asked_for(other, platform):
    assert re.match(PLATFORMS[platform], other.node1.sh("cat /etc/debian_version; uname -r").stdout)


def test_cpus_have_a_thread_each(other):
    assert len({cpu["thread-id"] for cpu in other.node1.monitor("query-cpus-fast")}) == 2


def test_second_cpu_starts_after_the_bars_have_been_sized(other):
    log = other.node1.run("dmesg").stdout
    assert log.index("Booting Node 0 Processor 1") > log.rindex(": BAR 0 ")
    assert other.node1.run("nproc").stdout == "2\n"


def test_perftest_reads_by_tid_rdma_and_is_traced(other):
    output = other.vhfi("perftest", "--trace", "--", "ib_read_bw", "-n", 5, "-F").stdout
    assert re.search(r"^ 65536 +5 ", output, re.M)
    assert len(re.findall(r"^node2: .* vhfi_tid_read_finish: ", output, re.M)) == 5


def test_every_third_conformance_row(other):
    rows = [row for row in conformance.ROWS if not row.startswith("overrun.")][::3]
    assert conformance.run(other, rows, "-d", "vhfi_0") == dict.fromkeys(rows)


def test_threads_on_parallel_cpus(other):
    with busy_threads(other.nodes, Random(SEED)):
        pass


def test_unplug_while_properties_are_read(other):
    """The guest's CPU and QEMU's main loop then both wait for the device's lock."""
    node = other.node2
    with node.on_one_cpu():
        node.monitor("device_del", id="vhfi")
        with pytest.raises(LabError, match="not found|needs a running device"):
            wait_until(lambda: not all(node.qom_get("counters") for _ in range(1000)), "the unplug")
        # The properties fail as soon as the unplug begins, and the id is free only when it ends.
        wait_until(lambda: not node.has_adapter(), "the end of the unplug")
        node.replug()
    assert node.run("nproc").stdout == "2\n"
    other.vhfi("perftest", "--", "ib_read_bw", "-n", 5, "-F")


def test_any_of_debians_modules_loads(other):
    other.node1.sh("ip link add pair0 type veth; ip link delete pair0; modprobe -a ib_srp xfs")
    other.node1.run("modprobe", "-r", "ib_srp", "xfs", "veth")
