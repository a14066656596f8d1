# SPDX-License-Identifier: GPL-2.0-only
"""How the command and the build scripts check and use the host. No guest boots."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.lab import TOP, assert_one_line, wait_until
from vhfilab.cli import doctor

BUILD = TOP / "tools" / "build"


def test_doctor_passes_this_host(spare_lab):
    lines = spare_lab.vhfi("doctor").stdout.splitlines()
    assert len(lines) >= 5 and all(line.startswith("ok ") for line in lines)


def test_doctor_names_each_fault_with_its_fix(spare_lab, tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "status").touch()
    spare_lab.environment.update(XDG_CACHE_HOME=str(tmp_path / "file"),
                                 VHFI_LAB=str(tmp_path / "file"), DPKG_ADMINDIR=str(tmp_path))
    result = spare_lab.vhfi("doctor", check=False)
    spare_lab.environment["VHFI_LAB"] = str(spare_lab.directory)
    assert result.returncode == 1
    packages, cache, lab = [line for line in result.stdout.splitlines() if " fix: " in line]
    assert "apt-get install" in packages and " mmdebstrap " in packages
    assert "XDG_CACHE_HOME" in cache and "VHFI_LAB" in lab


def test_doctor_gives_another_system_a_route(monkeypatch):
    monkeypatch.setattr("platform.freedesktop_os_release",
                        lambda: dict(ID="fedora", VERSION_ID="41", PRETTY_NAME="Fedora Linux 41"))
    (finding,) = doctor.examine()
    assert "Fedora Linux 41" in finding.text and "debian:12" in finding.fix


@pytest.mark.slow
@pytest.mark.parametrize("remove, options, words", [
    ("RDMAVT|VIRTIO_BLK", [], ["needs CONFIG_VIRTIO_BLK CONFIG_INFINIBAND_RDMAVT\n"]),
    ("9P|INTEL_IOMMU", ["--iommu"], ["needs CONFIG_INTEL_IOMMU\n"]),
    ("9P|INTEL_IOMMU", [], ["bzImage", "make"]),
])
def test_kernel_tree_is_told_what_it_lacks(spare_lab, tmp_path, remove, options, words):
    stock = subprocess.check_output([BUILD / "kernel.sh"], text=True).strip()
    (config,) = Path(stock).glob("packages/usr/src/*/.config")
    tree = tmp_path / "línux"
    tree.mkdir()
    (tree / "Makefile").touch()
    (tree / ".config").write_text(re.sub(f".*({remove}).*", "", config.read_text()))
    assert_one_line(spare_lab.vhfi("up", "--kernel", tree, *options, check=False), *words)


@pytest.mark.slow
def test_interrupted_build_publishes_nothing_and_resumes(tmp_path):
    environment = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "caché")}
    cache = tmp_path / "caché" / "vhfi"
    with subprocess.Popen([BUILD / "switch.sh"], env=environment, start_new_session=True) as build:
        wait_until((cache / "work" / "switch" / "out").exists, "the compiler")
        os.killpg(build.pid, signal.SIGKILL)
    assert not list(cache.glob("switch/*"))
    product = subprocess.check_output([BUILD / "switch.sh"], env=environment, text=True).strip()
    assert os.access(f"{product}/vhfi-switch", os.X_OK)


def place_cache(named, *foreign):
    """Return the cache that lib.sh picks, and its message. `foreign` paths get another owner."""
    script = 'for path; do chown -h 1234 "$path"; done; . "$0"; echo "$cache"'
    result = subprocess.run(["fakeroot", "bash", "-c", script, BUILD / "lib.sh", *foreign],
                            env={**os.environ, "XDG_CACHE_HOME": str(named.parent)},
                            check=True, capture_output=True, text=True)
    return Path(result.stdout.strip()), result.stderr


@pytest.mark.parametrize("name", ["a café", "a,b", "a:b"])
def test_cache_that_builds_cannot_run_in_leads_to_a_private_one(tmp_path, name):
    named = tmp_path / name / "vhfi"
    # The second time, the directory has been cleared away.
    for _ in range(2):
        cache, message = place_cache(named)
        try:
            assert cache == named.resolve() and str(cache) in message
            assert not re.search("[ ,:]", str(cache)) and cache.stat().st_mode & 0o777 == 0o700
            assert place_cache(named) == (cache, "")
        finally:
            shutil.rmtree(cache)


def test_private_cache_is_used_only_while_it_has_its_links_owner(tmp_path):
    named = tmp_path / "my cache" / "vhfi"
    cache, _ = place_cache(named)
    try:
        # As with sudo, and then as if another user had taken the directory's name.
        assert place_cache(named, named, cache) == (cache, "")
        assert place_cache(named, cache)[0] != cache
    finally:
        for directory in {cache, named.resolve()}:
            shutil.rmtree(directory)


def test_users_own_link_to_a_cache_stays_when_the_cache_is_deleted(tmp_path):
    named, elsewhere = tmp_path / "my cache" / "vhfi", tmp_path / "elsewhere"
    named.parent.mkdir()
    named.symlink_to(elsewhere)
    assert place_cache(named) == (elsewhere, "")
    assert named.readlink() == elsewhere and (elsewhere / "work").is_dir()


def test_prebuilt_programs_are_used_and_need_no_build_packages(tmp_path):
    top = tmp_path / "installed, déjà"
    shutil.copytree(BUILD, top / "tools" / "build")
    (top / "prebuilt").symlink_to(tmp_path)

    def output(script, *arguments):
        return subprocess.check_output([top / "tools" / "build" / script, *arguments], text=True)

    assert output("qemu.sh") == output("switch.sh") == f"{tmp_path}\n"
    assert output("packages.sh", "--list", "demo") == output("packages.sh", "--list", "run")
