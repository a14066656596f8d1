# SPDX-License-Identifier: GPL-2.0-only
"""The labs that the system tests share, and the checks that follow each of them.

To use a lab that is already up, name its directory in VHFI_TEST_LAB. The
guest programs are then copied into its /share. Scenarios need that lab to
have a capture. VHFI_TEST_PAIR and VHFI_TEST_CLUSTER do the same for the `pair`
and `cluster` fixtures.
VHFI_TEST_KERNEL is what the labs get as --kernel; give a tree by its absolute path.
VHFI_TEST_ATTACH is what they get as --attach.
"""

import os
import shutil
import sys
import tarfile
import uuid
from contextlib import contextmanager

import pytest

pytest.register_assert_rewrite("harness")

from harness.kernel_client import kernel_client, kernel_hosts  # noqa: E402
from harness.lab import (ATTACH, DISTRO, KERNEL, KERNEL_TROUBLE, Lab, build,  # noqa: E402
                         wait_until)
from harness.rig import SNAPLEN, Rig  # noqa: E402
from vhfilab.lab import products  # noqa: E402
from vhfilab.lab.settings import Settings  # noqa: E402

# The command runs on the first python3 in PATH. Make that the one that runs the tests.
os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])


@pytest.fixture(scope="session")
def built():
    """Builds first, so that no test's time limit has to allow for it."""
    products.build(Settings(kernel=KERNEL, distro=DISTRO, attach=ATTACH))


@pytest.fixture(scope="session")
def built_by_default():
    """The same for the manual's commands, which boot this host's default guests."""
    products.build(Settings())


@pytest.fixture(scope="session")
def guest_programs(tmp_path_factory):
    directory = tmp_path_factory.mktemp("share")
    for product in build("tests/guest/build.sh", DISTRO), build("tests/guest/kernel/build.sh"):
        shutil.copytree(product, directory, dirs_exist_ok=True)
    return directory


@contextmanager
def shared_lab(request, variable, *options):
    """Yield the lab that the environment variable names, or boot one with these options."""
    programs = request.getfixturevalue("guest_programs")
    mktemp = request.getfixturevalue("tmp_path_factory").mktemp
    if running := os.environ.get(variable):
        borrowed = Lab(running)
        archive = mktemp("archive") / "programs.tar"
        with tarfile.open(archive, "w") as tar:
            for path in programs.iterdir():
                tar.add(path, path.name)
        for node in borrowed.nodes:
            node.sh("mkdir -p /share; tar -xm --no-same-owner -C /share",
                    input=archive.read_bytes())
        yield borrowed
        return
    request.getfixturevalue("built")
    with Lab(mktemp("lab")).booted("--share", programs, *options) as own:
        yield own


@pytest.fixture(scope="session")
def lab(request, tmp_path_factory):
    capture = tmp_path_factory.mktemp("capture") / "lab.pcap"
    with shared_lab(request, "VHFI_TEST_LAB", "--capture", capture, "--snaplen", SNAPLEN) as it:
        yield it
    capture.unlink(missing_ok=True)


@pytest.fixture(scope="session")
def pair(request):
    """Two nodes on a cable, with opensm and IPoIB."""
    with shared_lab(request, "VHFI_TEST_PAIR", "--sm") as it:
        yield it


@pytest.fixture(scope="session")
def cluster(request):
    """Eight nodes on the switch, with opensm and IPoIB."""
    with shared_lab(request, "VHFI_TEST_CLUSTER", "--nodes", 8, "--sm") as it:
        yield it


@pytest.fixture
def one_cpu(lab):
    """For a test that changes a BAR or needs a fixed order.

    The debug kernel's nodes have two CPUs.
    """
    with lab.node1.on_one_cpu(), lab.node2.on_one_cpu():
        yield


@pytest.fixture
def unpreempted(request):
    """Voluntary preemption, or lazy where the kernel lacks it, for a test that restarts opensm.

    Stock IPoIB can oops if a failed join's callback is preempted; see docs/subnet.md.
    """
    name, = {"pair", "cluster", "tree"}.intersection(request.fixturenames)
    nodes = request.getfixturevalue(name).nodes
    path = "/sys/kernel/debug/sched/preempt"

    def set_mode(mode):
        for node in nodes:
            node.sh(f"! grep -qs {mode} {path} || echo {mode} >{path}")

    set_mode("lazy")
    set_mode("voluntary")
    yield
    set_mode("full")


@pytest.fixture(scope="session")
def session_rig(lab):
    shared = Rig(lab)
    yield shared
    shared.stop()


@pytest.fixture
def rig(request, session_rig):
    with session_rig.scenario(request.session):
        yield session_rig


@pytest.fixture
def go_back_n(rig):
    """TID RDMA with no selective repeat: a transfer resumes at a lost packet, and flows sync."""
    rig.set_parameters(selective_repeat=0)


@pytest.fixture(params=[1, 0], ids=["selective", "go_back_n"])
def either_recovery(request, rig):
    """Runs a test with selective repeat on, and again with it off."""
    rig.set_parameters(selective_repeat=request.param)


@pytest.fixture(scope="module")
def client_module(lab):
    with kernel_client(lab.node1), kernel_client(lab.node2):
        yield


@pytest.fixture
def in_kernel(request, rig, client_module):
    """After in_kernel(rig.node2), that node's new QPs and MRs are the kernel's."""
    with kernel_hosts(rig, request.session) as move:
        yield move


@pytest.fixture
def spare_lab(tmp_path, built):
    """A lab that is not up, for a test that boots its own. Its path is long and has spaces."""
    spare = Lab(tmp_path / ("a lab, café " + "long" * 30))
    yield spare
    spare.end_processes()
    spare.vhfi("down")
    spare.assert_consoles_clean()


@pytest.fixture(autouse=True)
def tidy_guests(request):
    """Undoes a test's faults, and fails it if a guest's kernel complained."""
    name = next((name for name in ("lab", "pair", "cluster") if name in request.fixturenames), None)
    if not name:
        yield
        return
    lab = request.getfixturevalue(name)
    mark = f"vhfi test {uuid.uuid4()}"
    # The rig reads the logs itself, without starting a program.
    watched = [] if "rig" in request.fixturenames else lab.nodes
    for node in watched:
        node.run("sh", "-c", f"echo {mark} >/dev/kmsg")
    yield
    lab.end_processes()
    replugged = False
    for node in lab.nodes:
        assert node.pid(), f"{node} died:\n{node.console_log.read_text(errors='replace')[-8000:]}"
        node.clear_faults()
        if not node.qom_get("plugged"):
            node.plug_cable()
            replugged = True
    if replugged:
        wait_until(lambda: lab.vhfi("status").stdout.count("ACTIVE") == len(lab.nodes), "the link")
    for node in watched:
        log = node.run("dmesg").stdout.rpartition(mark)[2]
        assert not KERNEL_TROUBLE.search(log), f"{node}'s kernel complained:{log}"
