# SPDX-License-Identifier: GPL-2.0-only
"""An ordinary user builds on a new Debian system that has only the README's prerequisites."""

import os
import re
import shutil
import time

import pytest

from harness.lab import TOP
from harness.packaging import (READ_BW_ROW, VERSION, bootstrap, copy_checkout, run,
                               with_archive_sh)

pytestmark = [pytest.mark.release,
              pytest.mark.skipif(os.geteuid() != 0, reason="only root can set up another system")]

UID = 1000
CHECKOUT = "/home/user/vhfi"
COLD_TIMEOUT = 3600
# A chroot would forbid user namespaces.
ENTER = """
    mount --bind "$0" "$0"
    cd "$0"
    mount -t proc proc proc
    mount --rbind /dev dev
    mount --rbind /sys sys
    pivot_root . .
    umount -l .
    exec "$@"
"""


class FreshHost:
    def __init__(self, directory, distro):
        self.root = directory / "root"
        self.root.mkdir()
        archive = directory / "root.tar"
        bootstrap(archive, distro, "minbase", packages("run"))
        run("tar", "-xpf", archive, "-C", self.root, "--numeric-owner", "--exclude=./dev/*")
        archive.unlink()
        # It reaches the archive in the way that this host does.
        shutil.copytree("/etc/apt/apt.conf.d", self.root / "etc/apt/apt.conf.d", dirs_exist_ok=True)
        for name in "resolv.conf", "hosts":
            shutil.copy(f"/etc/{name}", self.root / "etc")
        copy_checkout(self.root / CHECKOUT.lstrip("/"))
        self.as_root(f"""useradd --uid {UID} --user-group user
            echo user:100000:65536 | tee /etc/subuid >/etc/subgid
            chown -R user: /home/user""")
        assert not list(self.root.glob("usr/bin/*cc"))
        assert not list(self.root.glob("var/lib/apt/lists/*Packages*"))

    def _enter(self, uid, home, script, variables):
        # A change of user would clear the signal on which --kill-child relies.
        return run("unshare", "--mount", "--pid", "--fork", "--kill-child", "sh", "-ec", ENTER,
                   self.root, "setpriv", f"--reuid={uid}", f"--regid={uid}", "--clear-groups",
                   "--pdeathsig=keep", "env", "-i", "-C", CHECKOUT, f"HOME={home}", *variables,
                   "bash", "-ec", script, timeout=COLD_TIMEOUT).stdout

    def as_root(self, script):
        return self._enter(0, "/root", script, ["PATH=/usr/sbin:/usr/bin",
                                                "DEBIAN_FRONTEND=noninteractive"])

    def as_user(self, script, *variables):
        return self._enter(UID, "/home/user", script, ["PATH=/usr/bin", *variables])


def packages(group):
    return run(TOP / "tools/build/packages.sh", "--list", group).stdout.split()


@pytest.fixture
def host(tmp_path, distro):
    yield FreshHost(tmp_path, distro)
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("distro", ["debian12", "debian13"])
def test_make_demo_and_make_deb(host, distro, capsys):
    def timed(command):
        began = time.monotonic()
        output = host.as_user(command)
        with capsys.disabled():
            print(f"\n{distro}: {command} took {time.monotonic() - began:.0f} s")
        return output

    # Without apt's lists, the Debian 13 host leaves the mirror to mmdebstrap.
    if distro == "debian12":
        host.as_root("apt-get update")
    mirror = "from apt's lists" if distro == "debian12" else "mmdebstrap's default mirror"
    assert mirror in host.as_user("tools/vhfi doctor")
    demo = timed("make demo")
    assert re.search(READ_BW_ROW, demo) and "vhfi_tid_read_finish" in demo

    install = "apt-get install -y --no-install-recommends"
    host.as_root(f"apt-get update; {install} {' '.join(packages('deb'))}")
    timed("make deb")
    host.as_root(f"{install} ./build/vhfi_{VERSION}_amd64.deb")
    assert re.search(READ_BW_ROW, timed("vhfi run -- vhfi perftest -- ib_read_bw"))


@pytest.mark.parametrize("distro", ["debian13"])
def test_vhfi_mirror_alone_makes_the_build_root(host):
    sources = with_archive_sh("debian_sources deb debian13").stdout
    mirror = re.search(r"(\S+) trixie main", sources)[1]
    variable = f"VHFI_MIRROR={mirror}"
    assert f"{mirror}, from VHFI_MIRROR" in host.as_user("tools/vhfi doctor", variable)
    host.as_user('"$(tools/build/switch.sh)/vhfi-switch" --help', variable)
    used = host.as_user('cat "$(tools/build/root.sh debian13)/etc/apt/sources.list"')
    assert re.findall(r"(\S+) (\S+) main", used) == [(mirror, "trixie")]
