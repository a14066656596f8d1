# SPDX-License-Identifier: GPL-2.0-only
"""How the command and the build scripts check and use the host. No guest boots."""

import os
import pwd
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness.lab import TOP, VHFI, assert_one_line, build, wait_until
from harness.packaging import run, with_archive_sh
from vhfilab.cli import doctor

BUILD = TOP / "tools" / "build"
KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def test_doctor_passes_this_host(spare_lab):
    lines = spare_lab.vhfi("doctor").stdout.splitlines()
    assert len(lines) >= 5 and all(line.startswith("ok ") for line in lines)


def hiding(*files):
    """The start of a command line, for a host without these files of one directory."""
    (directory,) = {Path(file).parent for file in files}
    return ["bwrap", "--dev-bind", "/", "/", "--ro-bind", directory, "/mnt", "--tmpfs", directory,
            *(word for path in directory.iterdir() if str(path) not in files
              for word in ("--symlink", f"/mnt/{path.name}", path))]


def fixes(result):
    return re.findall(r"^ +fix: (.*)", result.stdout, re.M)


def test_doctor_names_each_fault_with_its_fix(tmp_path):
    file = tmp_path / "file"
    file.touch()
    packages, cache, lab = fixes(run(*hiding(KEYRING), VHFI, "doctor", status=1,
                                     XDG_CACHE_HOME=str(file), VHFI_LAB=str(file)))
    assert packages.endswith("apt-get install --no-install-recommends debian-archive-keyring")
    assert "XDG_CACHE_HOME" in cache and "VHFI_LAB" in lab


@pytest.mark.parametrize("dnf, command", [(True, "sudo dnf install "), (False, "package manager")])
def test_a_host_without_apt_gets_its_own_command(tmp_path, dnf, command):
    for name in "bash", "dirname", "tr", "sort", *(["dnf"] if dnf else []):
        shutil.copy(shutil.which("true" if name == "dnf" else name), tmp_path / name)
    printed = run("bwrap", "--dev-bind", "/", "/", "--tmpfs", "/etc",
                  "--bind", tmp_path, "/usr/bin", BUILD / "packages.sh", "--command", "run").stdout
    assert command in printed and " mmdebstrap " in printed
    assert ("shadow-utils" if dnf else "uidmap") in printed


@pytest.mark.parametrize("machine, accepted", [("x86_64", True), ("aarch64", False)])
def test_doctor_takes_any_linux_on_x86_64(monkeypatch, machine, accepted):
    monkeypatch.setattr("platform.freedesktop_os_release", lambda: dict(PRETTY_NAME="Fedora 41"))
    monkeypatch.setattr("platform.machine", lambda: machine)
    finding = doctor._system()
    assert f"Fedora 41 on {machine}" in finding.text and (not finding.fix) == accepted


@pytest.mark.slow
def test_a_build_without_namespaces_points_to_doctor_which_has_the_fix():
    restricted = ["unshare", "--map-root-user", "sh", "-ec", """
        echo 0 >/proc/sys/user/max_user_namespaces
        exec setpriv --bounding-set=-all "$@" """, "sh"]
    (fix,) = fixes(run(*restricted, VHFI, "doctor", status=1))
    assert fix.startswith("sudo sysctl -w user.max_user_namespaces=")
    failed = run(*restricted, "bash", "-c", '. "$0"; use_root debian13; '
                 'step test-namespaces trying "${in_root[@]}" true', BUILD / "lib.sh", status=1)
    assert "vhfi doctor" in failed.stderr


@pytest.mark.parametrize("name, value, fix", [
    ("apparmor_restrict_unprivileged_userns", 1, "kernel.apparmor_restrict_unprivileged_userns=0"),
    ("unprivileged_userns_clone", 0, "kernel.unprivileged_userns_clone=1"),
    ("unprivileged_userns_clone", 1, "container")])
def test_doctor_tells_the_restrictions_on_namespaces_apart(monkeypatch, tmp_path, name, value, fix):
    (tmp_path / "kernel").mkdir()
    (tmp_path / "kernel" / name).write_text(f"{value}\n")
    monkeypatch.setattr(doctor, "_SYSCTL", tmp_path)
    assert fix in doctor._allow_namespaces()


@pytest.mark.parametrize("ranges, offered", [
    ("", "100000-165535"), ("{user}:100000:65536\n", None),
    ("other:100000:65536\n{user}:165536:10\n", "165546-231081")])
def test_doctor_offers_a_range_that_nobody_has(monkeypatch, tmp_path, ranges, offered):
    user = pwd.getpwuid(os.geteuid()).pw_name
    (tmp_path / "subgid").write_text(ranges.format(user=user))
    monkeypatch.setattr(doctor, "_ETC", tmp_path)
    fix = doctor._subordinate_ids("subgid").fix
    assert fix == (offered and f"sudo usermod --add-subgids {offered} {user}")


def test_doctor_notices_a_keyring_from_before_debian_12(tmp_path):
    old = tmp_path / "keyring.gpg"
    old.write_bytes(re.sub(b"12/bookworm|13/trixie", b"11/bullseye", Path(KEYRING).read_bytes()))
    assert "upgrade" in doctor._keyring(old).fix


@pytest.mark.parametrize("typed", ["mirror.example/debian", "file:/a b", "file:/a\nfile:/b"])
def test_a_mirror_that_is_no_url_gets_one_line(typed):
    assert_one_line(run(VHFI, "up", "--dry-run", status=1, VHFI_MIRROR=typed), "VHFI_MIRROR")


def test_a_mirror_is_taken_as_typed_and_replaces_the_hosts():
    sources = with_archive_sh("debian_sources deb debian12", VHFI_MIRROR=" FILE:/Debian/\r\n")
    assert sources.stdout == f"deb [signed-by={KEYRING}] file:/Debian/ bookworm main\n"


@pytest.mark.slow
def test_doctor_tries_the_users_mirror(tmp_path):
    result = run(VHFI, "doctor", status=1, VHFI_MIRROR=f"file:{tmp_path}")
    (fix,) = fixes(result)
    assert "VHFI_MIRROR" in fix and "does not have a Release file" in result.stdout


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
    root = build(BUILD / "root.sh", "debian13")
    (cache / "root").mkdir(parents=True)
    (cache / "root" / root.name).symlink_to(root)
    with subprocess.Popen([BUILD / "switch.sh"], env=environment, start_new_session=True) as script:
        wait_until((cache / "work" / "switch" / "out").exists, "the compiler")
        os.killpg(script.pid, signal.SIGKILL)
    assert not list(cache.glob("switch/*"))
    product = subprocess.check_output([BUILD / "switch.sh"], env=environment, text=True).strip()
    assert os.access(f"{product}/vhfi-switch", os.X_OK)


def place_cache(named, *foreign):
    """Return the cache that lib.sh picks, and its message. `foreign` paths seem another's."""
    script = """foreign=" $* "
        stat() { [[ $foreign == *" ${*: -1} "* ]] && echo 1234 || command stat "$@"; }
        . "$0"; echo "$cache" """
    result = subprocess.run(["bash", "-c", script, BUILD / "lib.sh", *foreign],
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


def test_root_is_unpacked_from_an_archive_with_padding_still_to_come(tmp_path):
    """The padding is more than a pipe holds, so its writer fails unless all of it is read."""
    script = """mmdebstrap() { tar -cC "${0%/*}" root.sh && head -c 4M /dev/zero; }
        . "$0" debian12"""
    root = run("bash", "-c", script, BUILD / "root.sh", XDG_CACHE_HOME=str(tmp_path)).stdout.strip()
    assert Path(root, "root.sh").read_bytes() == (BUILD / "root.sh").read_bytes()


def test_prebuilt_products_are_used(tmp_path):
    top = tmp_path / "installed, déjà"
    shutil.copytree(BUILD, top / "tools" / "build")
    (top / "prebuilt").symlink_to(tmp_path)

    def output(script, *arguments):
        return subprocess.check_output([top / "tools" / "build" / script, *arguments], text=True)

    assert output("qemu.sh") == output("switch.sh") == f"{tmp_path}\n"
    (tmp_path / "image-debian13").touch()
    assert output("image.sh", "debian13") == f"{tmp_path}/image-debian13\n"
