# SPDX-License-Identifier: GPL-2.0-only
"""`make bundle`, used on a system that has little but Python, and in a container."""

import re
import shutil
from pathlib import Path

import pytest

from harness.lab import TOP, assert_one_line
from harness.packaging import READ_BW_ROW, VERSION, bootstrap, make, run, temporary_checkout

pytestmark = pytest.mark.release

NAME = f"vhfi-{VERSION}-x86_64"
PLACE = "/opt/a bundle, café"
PERFTEST = "vhfi", "run", "--", "vhfi", "perftest", "--", "ib_read_bw"


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    directory = tmp_path_factory.mktemp("bundle")
    yield directory
    shutil.rmtree(directory)


@pytest.fixture(scope="module")
def archive(scratch, built):
    (scratch / "build").mkdir()
    with temporary_checkout(scratch) as checkout:
        printed = make("bundle", checkout=checkout, XZ_OPT="-0").stdout
        assert printed == f"{checkout}/build/{NAME}.tar.xz\n"
        return Path(shutil.move(printed.strip(), scratch / "build"))


@pytest.fixture(scope="module")
def bundle(scratch, archive):
    place = scratch / "unpacked, déjà"
    place.mkdir()
    run("tar", "-xpf", archive, "-C", place)
    assert list(place.iterdir()) == [place / NAME]
    return place / NAME


@pytest.fixture(scope="module")
def base(scratch):
    """Debian 12, because a checkout would choose other guests there than the bundle has."""
    bootstrap(scratch / "base.tar", "debian12", "essential", ["python3"])
    return scratch / "base.tar"


@pytest.fixture(scope="module")
def on_bare_host(scratch, base, bundle):
    """Runs a command as an ordinary user, with no network, home, /var or bash.

    Only /tmp is writable. Python is not in /usr/bin and, like conda's, has no pidfd functions.
    """
    root = scratch / "root"
    root.mkdir()
    run("tar", "-xf", base, "-C", root, "./usr", "./etc")
    (root / "usr/bin/bash").unlink()
    (root / "usr/bin/python3").unlink()
    (root / "usr/local/bin").mkdir(parents=True, exist_ok=True)
    (root / "usr/local/bin/python3").symlink_to("/usr/bin/python3.11")
    (root / "etc/python3.11/sitecustomize.py").write_text(
        "import os, signal\ndel os.pidfd_open, signal.pidfd_send_signal\n")
    for pattern in "bin/apt*", "bin/*cc", "lib/*/libglib*":
        assert not list((root / "usr").glob(pattern))
    links = [word for name in ("bin", "lib", "lib64")
             for word in ("--symlink", f"usr/{name}", name)]

    def enter(*argv, **options):
        return run("bwrap", "--unshare-all", "--die-with-parent", "--uid", "1000", "--gid", "1000",
                   "--cap-drop", "ALL", "--ro-bind", root / "usr", "/usr",
                   "--ro-bind", root / "etc", "/etc", *links, "--ro-bind", bundle, PLACE,
                   "--dev", "/dev", "--proc", "/proc", "--tmpfs", "/tmp", "--remount-ro", "/",
                   "--clearenv", "--setenv", "PATH", f"{PLACE}/bin:/usr/local/bin:/usr/bin",
                   "--chdir", PLACE, *argv, **options)

    return enter


def test_it_runs_perftest_on_a_bare_host(on_bare_host):
    assert re.search(READ_BW_ROW, on_bare_host(*PERFTEST).stdout)


def test_options_that_need_no_build_work_on_a_bare_host(on_bare_host):
    output = on_bare_host("vhfi", "run", "--nodes", "3", "--sm", "--share", "share/vhfi",
                          "--param", "node3:tid_rdma=0", "--", "sh", "-ec", """
        vhfi exec node3 -- cat /share/VERSION /sys/module/vhfi/parameters/tid_rdma
        vhfi exec node3 -- grep ^VERSION_ID /etc/os-release
        vhfi exec node3 -- ping -c 1 node1-ib
        vhfi fault add node2 drop,dir=rx,opcode=TID_READ_RESP,nth=3
        vhfi trace -- vhfi perftest -- ib_read_bw -n 5
        vhfi explain""").stdout
    assert re.match(f'{VERSION}\n[0N]\nVERSION_ID="13"\n', output)
    for words in "1 received", "tid_read_request", "dropped TID_READ_RESP":
        assert words in output


@pytest.mark.parametrize("option, cause", [
    ("--kernel=6.1", "must be built"), ("--distro=debian12", "must be built"),
    ("--package=gdb", "must be built"), ("--param=tid_rmda=0", "tid_rdma")])
def test_a_bare_host_is_told_why_an_option_fails(on_bare_host, option, cause):
    assert_one_line(on_bare_host("vhfi", "up", option, status=1), cause)


def test_doctor_asks_a_bare_host_for_nothing(on_bare_host):
    lines = on_bare_host("vhfi", "doctor").stdout.splitlines()
    assert len(lines) == 4 and all(line.startswith("ok ") for line in lines)


def test_a_host_with_the_build_tools_adds_a_package_to_the_bundles_guest(bundle):
    image = run(bundle / "share/vhfi/tools/build/image.sh", "debian13").stdout
    assert image == f"{bundle}/lib/vhfi/image-debian13\n"
    assert run(bundle / "bin/vhfi", "run", "--nodes", "1", "--package", "hello", "--",
               "vhfi", "exec", "node1", "--", "hello").stdout == "Hello, world!\n"


def test_anyone_can_read_it_and_its_disks_stay_sparse(bundle):
    assert not run("find", bundle, "!", "-type", "l", "!", "-perm", "-o=r").stdout
    image = (bundle / "lib/vhfi/image-debian13").stat()
    assert image.st_blocks * 512 < image.st_size / 2


def test_the_notice_has_the_versions_that_the_guest_reports(bundle):
    notice = (bundle / "share/doc/vhfi/guest-source").read_text()
    kernel, *packages = run(bundle / "bin/vhfi", "run", "--nodes", "1", "--",
                            "vhfi", "exec", "node1", "--",
                            "sh", "-c", "uname -v; dpkg-query -W").stdout.splitlines()
    assert f" Debian {re.search('Version: (.*)', notice)[1]} " in kernel
    assert ({re.sub(r"(:amd64)?\t", " ", line) for line in packages}
            == set(re.findall(r"^  (\S+ \S+), from ", notice, re.M)))


def test_the_container_runs_perftest(scratch, archive, base):
    def buildah(*words):
        return run("buildah", "--root", scratch / "storage", "--runroot", scratch / "run",
                   "--storage-driver", "vfs", *words, BUILDAH_ISOLATION="chroot").stdout.strip()

    try:
        empty = buildah("from", "scratch")
        buildah("add", empty, base, "/")
        buildah("config", "--env", "PATH=/usr/bin:/bin", empty)
        buildah("commit", "--rm", empty, "localhost/base")
        buildah("build", "--pull-never", "--build-arg", "BASE=localhost/base", "-t", "vhfi",
                "-f", TOP / "Containerfile", archive.parent)
        container = buildah("from", "--pull-never", "localhost/vhfi")
        assert re.search(READ_BW_ROW, buildah("run", "--user", "nobody", container, *PERFTEST))
    finally:
        buildah("rm", "--all")
        buildah("rmi", "--all", "--force")
