# SPDX-License-Identifier: GPL-2.0-only
"""The host's files in the guests: --root and --share."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness.lab import TOP, Lab, assert_one_line, build, wait_until
from vhfilab.lab.settings import Settings

# Each is several times what the kernel reads ahead, and ends within a page.
SMALL, LARGE = 2_000_003, 3_000_005
LIBRARIES = "ld-linux-x86-64.so.2 libc.so.6 libibverbs.so.1 libnl-3.so.200 libnl-route-3.so.200"


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    """They are linked against Debian 12's C library, and so run on any newer host."""
    directory = tmp_path_factory.mktemp("programs")
    shutil.copy(Path(__file__).with_name("host_files.c"), directory)
    shutil.copy(TOP / "examples" / "rdma_read.c", directory)
    (directory / "library.c").write_text('const char *word(void) { return "from the host"; }')
    (directory / "linked.c").write_text(
        "#include <stdio.h>\nconst char *word(void); int main(void) { puts(word()); }")
    subprocess.run([TOP / "tools/build/enter.sh", "debian12", "sh", "-ec", f"""
        gcc -O2 -DSIZE={SMALL} -o {SMALL} host_files.c
        gcc -O2 -DSIZE={LARGE} -o {LARGE} host_files.c
        gcc -shared -fPIC -o libword.so library.c
        gcc -o linked linked.c -L. -lword -Wl,-rpath,"$PWD"
        gcc -o rdma_read rdma_read.c -libverbs"""], cwd=directory, check=True)
    return directory


def booted(tmp_path_factory, *options):
    lab = Lab(tmp_path_factory.mktemp("lab"))
    try:
        lab.vhfi("up", *options, timeout=None)
        yield lab
    finally:
        lab.end_processes()
        lab.vhfi("down")
    lab.assert_consoles_clean()


@pytest.fixture(scope="module")
def share(tmp_path_factory):
    return tmp_path_factory.mktemp("share")


@pytest.fixture(scope="module")
def whole(tmp_path_factory, share):
    """One node in the host's own root."""
    yield from booted(tmp_path_factory, "--nodes", 1, "--root", "/", "--share", share)


@pytest.fixture(scope="module")
def bare_root(tmp_path_factory, programs):
    """A shell, libibverbs and two programs. It has no /usr/bin, and its links are absolute."""
    root = tmp_path_factory.mktemp("bare") / "a root, café"
    debian = build("tools/build/root.sh", "debian12")
    libraries = debian / "usr/lib/x86_64-linux-gnu"
    for name in "bin", "sbin", "lib", "lib64", "etc/libibverbs.d", "etc/modprobe.d":
        (root / name).mkdir(parents=True)
    for library in [*LIBRARIES.split(), *libraries.glob("libibverbs/libhfi1verbs-*")]:
        shutil.copy(libraries / library, root / "lib")
    for program in debian / "usr/bin/dash", programs / "rdma_read":
        shutil.copy(program, root / "bin")
    shutil.copy(debian / "usr/bin/kmod", root / "sbin/modprobe")
    (root / "etc/libibverbs.d/hfi1verbs.driver").write_text("driver hfi1verbs\n")
    (root / "etc/modprobe.d/host.conf").write_text("install brd exit 1\n")
    for link, target in [("bin/sh", "/bin/dash"), ("etc/hosts", "/nowhere/hosts"),
                         ("etc/resolv.conf", "/run/systemd/resolve/stub-resolv.conf"),
                         ("lib64/ld-linux-x86-64.so.2", "/lib/ld-linux-x86-64.so.2")]:
        (root / link).symlink_to(target)
    return root


@pytest.fixture(scope="module")
def bare(tmp_path_factory, bare_root):
    yield from booted(tmp_path_factory, "--root", bare_root, "--sm")


def sh(lab, script, *arguments, node="node1", **options):
    return lab.vhfi("exec", node, "--", "sh", "-ec", script, "sh", *arguments, **options)


class Files:
    """A program and a data file that the host writes, with the same filling."""

    def __init__(self, programs, on_host, in_guest):
        self._programs = programs
        self.on_host = on_host
        self.in_guest = in_guest
        self.script = f"cd {in_guest}; ./program; ./program map data; ./program read data"

    def write(self, filling, size, renamed=False):
        """Return the line that describes the new contents."""
        program = (self._programs / str(size)).read_bytes()
        program = program.replace(b"filling".ljust(size, b"\0"), filling * size)
        for name, contents in ("program", program), ("data", filling * size):
            path = self.on_host / ("new" if renamed else name)
            path.write_bytes(contents)
            path.chmod(0o755)
            # Rewrites can follow each other within one tick of the clock.
            os.utime(path, (0, 0))
            path.rename(self.on_host / name)
        return f"{ord(filling)}*{size} \n"


@pytest.fixture(params=["root", "share"])
def files(request, programs, share, tmp_path):
    if request.param == "root":
        return Files(programs, tmp_path, tmp_path)
    (share / tmp_path.name).mkdir()
    return Files(programs, share / tmp_path.name, f"/share/{tmp_path.name}")


@pytest.mark.slow
def test_program_finds_a_library_that_only_the_host_has(whole, programs):
    assert whole.vhfi("exec", "node1", "--", programs / "linked").stdout == "from the host\n"


@pytest.mark.slow
def test_guest_cannot_change_the_hosts_files(whole, tmp_path):
    for name in "changed", "removed":
        (tmp_path / name).write_text("host\n")
    sh(whole, 'cd "$1"; echo guest >>changed; rm removed; echo guest >made', tmp_path)
    assert sh(whole, 'cd "$1"; echo *; cat *', tmp_path).stdout == (
        "changed made\nhost\nguest\nguest\n")
    # The harness's commands run on the disk, from where the export itself can be reached.
    below = whole.node1.sh(f"""cd /var/lib/vhfi/host; mount --options-mode ignore -o remount,rw .
        grep -q ' 9p rw' <(grep "$PWD " /proc/mounts); cd .{tmp_path}
        touch made || rm removed || echo guest >changed""", check=False)
    assert below.stderr.count("Read-only file system") == 3, below.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == dict(
        changed="host\n", removed="host\n")


@pytest.mark.slow
def test_command_keeps_the_callers_directory_and_venv(whole, tmp_path, monkeypatch):
    venv = tmp_path / "a venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(whole.environment, "PATH", f"{venv}/bin:{os.environ['PATH']}")
    shown = whole.vhfi("shell", "node1", input="pwd; python -c 'import sys; print(sys.prefix)'")
    assert shown.stdout == f"{tmp_path}\n{venv}\n"


@pytest.mark.slow
def test_shared_mapping_can_be_written(whole, files):
    old, new = files.write(b"a", SMALL), f"{ord('w')}*{SMALL} \n"
    assert sh(whole, f"{files.in_guest}/program write {files.in_guest}/data; {files.script}"
              ).stdout == new + old + 2 * new
    reaches_host = files.on_host != files.in_guest
    assert (files.on_host / "data").read_bytes() == (b"w" if reaches_host else b"a") * SMALL


@pytest.mark.slow
def test_later_command_shares_a_mapping_that_is_still_held(whole, files):
    files.write(b"a", SMALL)
    program, data = f"{files.in_guest}/program", f"{files.in_guest}/data"
    holder = whole.node1.popen(program, "hold", data)
    assert holder.stdout.readline() == f"{ord('w')}*{SMALL} \n"
    sh(whole, f"""/usr/bin/python3 -Sc 'import mmap, os, sys
mmap.mmap(os.open(sys.argv[1], os.O_RDWR), 0)[0] = 1' {data}""")
    assert holder.communicate()[0] == f"1*1 {ord('w')}*{SMALL - 1} \n"


@pytest.mark.slow
@pytest.mark.parametrize("renamed", [False, True], ids=["in place", "renamed"])
def test_next_command_sees_what_the_host_wrote(whole, files, renamed):
    for filling, size in (b"a", SMALL), (b"b", SMALL), (b"c", LARGE), (b"d", SMALL):
        expected = files.write(filling, size, renamed)
        assert sh(whole, files.script).stdout == 3 * expected


@pytest.mark.slow
def test_running_shell_sees_what_the_host_wrote(whole, files):
    shell = whole.popen("shell", "node1")

    def look():
        print(f"{{ {files.script}; }} 2>&1 | tr -d '\\n'; echo", file=shell.stdin, flush=True)
        return shell.stdout.readline()

    for filling, size in (b"a", SMALL), (b"b", LARGE):
        expected = 3 * files.write(filling, size, renamed=True).rstrip("\n") + "\n"
        wait_until(lambda: look() == expected, "the new contents")
    shell.communicate()


@pytest.mark.slow
@pytest.mark.parametrize("size", [SMALL, LARGE])
def test_running_program_and_its_replacement_both_stay_whole(whole, files, size):
    old = files.write(b"a", LARGE)
    running = whole.popen("exec", "node1", "--", f"{files.in_guest}/program", "wait")
    assert running.stdout.readline() == "waiting\n"
    new = files.write(b"b", size, renamed=True)
    assert sh(whole, f"ls -l {files.in_guest} >/dev/null; {files.script}").stdout == 3 * new
    assert running.communicate() == (old, "")


@pytest.mark.slow
def test_rdma_program_moves_checked_data_in_a_bare_root(bare):
    result = bare.vhfi("perftest", "--trace", "--", "rdma_read")
    assert "read 1048576 bytes from LID 1, all correct" in result.stdout
    assert "node2: " in result.stdout and "vhfi_tid" in result.stdout


@pytest.mark.slow
def test_commands_need_no_tools_in_the_root(bare):
    assert bare.vhfi("status").stdout.count("ACTIVE") == 2
    assert json.loads(bare.vhfi("explain", "--json").stdout) is not None
    assert " 65536 " in bare.vhfi("perftest", "--", "ib_read_bw", "-n", 5, "-F").stdout
    assert bare.vhfi("shell", "node1", input="echo $PWD").stdout == "/\n"


@pytest.mark.slow
def test_node_has_its_own_name_modules_and_scratch_layer(bare):
    script = """read -r name </etc/hostname; read -r hosts </etc/hosts; echo $name $hosts /tmp/*
                /sbin/modprobe brd; test -b /dev/ram0; test -e /sys/kernel/tracing/trace"""
    sh(bare, ": >/tmp/private", node="node2")
    assert sh(bare, script).stdout == "node1 127.0.0.1 localhost /tmp/*\n"
    bare.node2.reboot()
    assert sh(bare, script, node="node2").stdout == "node2 127.0.0.1 localhost /tmp/private\n"


def test_unusable_root_is_refused(tmp_path):
    lab = Lab(tmp_path / "lab")
    for options, word in [([tmp_path / "missing"], "not a directory"), ([tmp_path], "no bin/sh"),
                          (["/", "--package", "gdb"], "--package")]:
        assert_one_line(lab.vhfi("up", "--root", *options, check=False), "--root", word)


def test_settings_that_were_saved_without_a_root_load(tmp_path):
    (tmp_path / "saved").write_text('{"faults": [], "parameters": [], "share": "/a", '
                                    '"capture": null}')
    assert Settings.load(tmp_path / "saved") == Settings(share=Path("/a"), faults=[], parameters=[])
