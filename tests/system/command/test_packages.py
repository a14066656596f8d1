# SPDX-License-Identifier: GPL-2.0-only
"""`make install` and `make deb`, used after the checkout that they came from is gone."""

import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from harness import manual, pingpong
from harness.lab import DISTRO, TOP, build
from harness.packaging import ENVIRONMENT, READ_BW_ROW, VERSION, make, run, temporary_checkout


def files(directory):
    return {str(path.relative_to(directory)) for path in directory.rglob("*")
            if path.is_symlink() or not path.is_dir()}


@pytest.fixture(scope="module")
def made(tmp_path_factory, built):
    """Holds the packages, each also unpacked under its name."""
    directory = tmp_path_factory.mktemp("packages")
    with temporary_checkout(directory) as checkout:
        for package in map(Path, make("deb", checkout=checkout).stdout.splitlines()):
            run("dpkg-deb", "-x", package, directory / package.name.partition("_")[0])
            shutil.move(package, directory)
    return directory


@pytest.fixture(scope="module")
def prefix(tmp_path_factory, built):
    installation = tmp_path_factory.mktemp("install") / "a prefix, café"
    with temporary_checkout(installation.parent) as checkout:
        make("install", f"PREFIX={installation}", checkout=checkout)
    return installation


def test_an_installation_runs_perftest_on_its_own_qemu(prefix):
    output = run(prefix / "bin/vhfi", "run", "--distro", DISTRO, "--", "sh", "-ec", r"""
        readlink /proc/$(vhfi status | sed -n 's/^node1.* pid \([0-9]*\).*/\1/p')/exe
        vhfi perftest -- ib_read_bw""").stdout
    assert output.splitlines()[0] == str(prefix / "lib/vhfi/qemu-system-x86_64")
    assert re.search(READ_BW_ROW, output)


@pytest.mark.release
def test_the_packaged_ci_job_checks_its_data_with_and_without_loss(made, tmp_path):
    output = run(made / "vhfi/usr/share/vhfi/examples/ci.sh", cwd=tmp_path).stdout
    assert output.splitlines()[:2] == 2 * ["read 1048576 bytes from LID 1, all correct"]
    assert re.search(r"^node2: drop,.* hits=[1-9]", output, re.M)
    assert (tmp_path / "ci-output/lab.pcap").stat().st_size > 2 * 256 * 128


@pytest.mark.slow
def test_the_manual_builds_and_runs_the_example_program(prefix, spare_lab, tmp_path):
    page = (TOP / "docs/own-programs.md").read_text().split("\n## ")[1]
    steps = manual.steps(re.sub(r"\b(tools|examples)/", rf"'{prefix}/share/vhfi'/\1/", page))
    manual.follow(steps, tmp_path, {**ENVIRONMENT, "VHFI_LAB": str(spare_lab.directory),
                                    "PATH": f"{prefix}/bin:{os.environ['PATH']}"})


def run_the_example_tests_twice(python, tmp_path, **environment):
    """Twice in one lab, and away from the checkout."""
    pingpong.build(tmp_path / "build")
    for name in "pytest.ini", "test_pingpong.py":
        shutil.copy(TOP / "examples" / name, tmp_path)
    shutil.copy(tmp_path / "test_pingpong.py", tmp_path / "test_again.py")
    # Bytecode would be left in an installation that other tests compare.
    assert "4 passed" in run(python, "-B", "-m", "pytest", cwd=tmp_path, **environment).stdout


@pytest.mark.slow
def test_the_pytest_plugin_of_an_installation(prefix, tmp_path):
    run_the_example_tests_twice(sys.executable, tmp_path,
                                PYTHONPATH=prefix / "lib/python3/dist-packages")


@pytest.mark.release
def test_the_pytest_plugin_of_the_package(made, tmp_path):
    run_the_example_tests_twice(sys.executable, tmp_path,
                                PYTHONPATH=made / "vhfi/usr/lib/python3/dist-packages")


@pytest.mark.slow
def test_pip_installs_the_command_and_the_pytest_plugin(tmp_path, built):
    run(sys.executable, "-m", "venv", "--system-site-packages", tmp_path / "venv")
    with temporary_checkout(tmp_path) as checkout:
        run(tmp_path / "venv/bin/pip", "install", "--no-index", checkout)
    assert run(tmp_path / "venv/bin/vhfi", "--version").stdout == f"vhfi {VERSION}\n"
    run_the_example_tests_twice(tmp_path / "venv/bin/python", tmp_path)


@pytest.mark.release
def test_lintian_finds_no_error(made):
    run("lintian", "--fail-on", "error", made / f"vhfi_{VERSION}_amd64.deb",
        made / f"vhfi-dkms_{VERSION}_all.deb", made / f"vhfi-provider_{VERSION}_amd64.deb")


@pytest.mark.release
def test_the_providers_package_takes_over_in_a_guest_and_gives_way_again(made, spare_lab):
    spare_lab.vhfi("up", "--nodes", 1, "--provider", "stock", "--share", made, timeout=None)
    node = spare_lab.node1
    node.sh("rm /usr/lib/*/libibverbs/libvhfi-*")
    for command, ours in (("dpkg -i /share/vhfi-provider_*.deb", True),) * 2 + (
            ("dpkg -r vhfi-provider", False),):
        node.sh(command)
        result = node.run("ibv_devinfo", "-v")
        assert ("completion timestamp_mask:" in result.stdout, result.stderr) == (ours, "")
    assert not node.sh("dpkg --verify ibverbs-providers | grep /etc/ || true").stdout


@pytest.mark.release
def test_the_package_depends_on_what_a_first_boot_needs_and_on_no_library(made):
    field = run("dpkg-deb", "-f", made / f"vhfi_{VERSION}_amd64.deb", "Depends").stdout
    depends = {entry.split()[0] for entry in field.split(",")}
    asked = run(made / "vhfi/usr/share/vhfi/tools/build/packages.sh", "--list", "run").stdout
    assert {"mmdebstrap", "uidmap"} < set(asked.split()) <= depends
    assert not [name for name in depends if re.search("^lib|^gcc|-dev$", name)]


@pytest.mark.release
def test_every_installed_path_has_the_projects_name(made, prefix):
    for root in prefix, made / "vhfi", made / "vhfi-dkms":
        assert files(root) and not [path for path in files(root) if "/vhfi" not in path]
    assert files(prefix / "bin") == files(made / "vhfi/usr/bin") == {"vhfi"}


@pytest.mark.release
def test_the_notice_names_the_source_that_qemu_was_built_from(made):
    source = Path(run(TOP / "tools/build/qemu-base.sh").stdout.strip(), "source")
    version = re.match(r"qemu \((.*?)\)", (source / "debian/changelog").read_text())[1]
    assert f"Version: {version}\n" in (made / "vhfi/usr/share/doc/vhfi/qemu-source").read_text()
    field = run("dpkg-deb", "-f", made / f"vhfi_{VERSION}_amd64.deb", "Built-Using").stdout
    assert f"qemu (= {version})" in field
    sources = set(re.findall(r"(\S+) \(= ", field))
    assert {"glibc", "glib2.0", "seabios"} < sources
    assert sources == files(made / "vhfi/usr/share/doc/vhfi/licences")


@pytest.mark.release
def test_the_notice_covers_each_library_that_qemu_links(prefix):
    tree, root = build("tools/build/qemu-base.sh"), build("tools/build/root.sh", "debian13")
    link = re.search(r"^build qemu-system-x86_64:.*\n(?: .*\n)*? LINK_ARGS = (.*)",
                     (tree / "build/build.ninja").read_text(), re.M)[1]
    query = "dpkg-query", f"--admindir={root}/var/lib/dpkg"
    libraries = re.findall(r"/usr/\S+\.a", link)
    owners = re.findall(r"^[^:]+", run(*query, "-S", *libraries).stdout, re.M)
    sources = set(run(*query, "-Wf", "${source:Package} ", *owners).stdout.split())
    assert "glib2.0" in sources and sources <= files(prefix / "share/doc/vhfi/licences")


@pytest.mark.release
def test_dkms_gets_exactly_what_the_guests_module_is_built_from(made):
    source = made / f"vhfi-dkms/usr/src/vhfi-{VERSION}"
    script = '. "$0/tools/build/lib.sh"; . "$scripts/kbuild.sh"; digest "$1" "${module_inputs[@]}"'
    assert run("bash", "-c", script, TOP, source).stdout == run("bash", "-c", script, TOP,
                                                                TOP).stdout
    settings = dict(re.findall(r'^(\S+)="(.*)"', (source / "dkms.conf").read_text(), re.M))
    assert settings["PACKAGE_VERSION"] == VERSION
    kbuild = (source / settings["BUILT_MODULE_LOCATION[0]"] / "Kbuild").read_text()
    assert f"obj-m += {settings['BUILT_MODULE_NAME[0]']}.o" in kbuild


def complete(prefix, line, cwd="/"):
    """Return what bash offers at the end of the line, which follows "vhfi "."""
    output = run("bash", "-c", r""". "$0"
        COMP_LINE="vhfi $1" COMP_POINT=${#COMP_LINE}
        read -r function < <(complete -p vhfi | grep -oP -- '-F \K\S+')
        $function vhfi
        printf '%s\n' "${COMPREPLY[@]}" """, prefix / "share/bash-completion/completions/vhfi",
                 line, cwd=cwd, PATH=f"{prefix}/bin:{os.environ['PATH']}").stdout
    # argcomplete itself puts the space after a word that is complete.
    return {word.removesuffix(" ") for word in output.splitlines()} - {""}


@pytest.mark.slow
def test_the_man_page_and_the_completion_have_all_that_help_has(prefix):
    page = run("man", "--warnings", "-l", prefix / "share/man/man1/vhfi.1", LC_ALL="C.UTF-8")
    assert not page.stderr
    sections = dict(re.findall(r"^   vhfi (.*)\n((?: {7}.*\n|\n)*)", page.stdout, re.M))
    listed = re.findall(r"^    (\w+)  ", run(prefix / "bin/vhfi", "--help").stdout, re.M)
    assert "up" in listed and set(listed) == complete(prefix, "")
    for command in *listed, "fault add":
        text = run(prefix / "bin/vhfi", *command.split(), "--help").stdout
        options = set(re.findall(r"^  (?:-\w.*?, )?(--[\w-]+)", text, re.M))
        assert options == complete(prefix, f"{command} --") - {"--"}
        assert options - set(re.findall(r"--[\w-]+", sections[command])) == {"--help"}


@pytest.mark.parametrize("line, offered", [
    ("perf", {"perftest"}),
    ("fault cl", {"clear"}),
    ("cable ", {"pull", "plug"}),
    ("up --nodes 3 --sha", {"--share"}),
    ("up --nodes ", set()),
    ("up --share ", {r"a\ directory/"}),
    ("up --share=", {r"a\ directory/"}),
    ("up --kernel ", {"6.12", "6.1", "latest", "debug", r"a\ directory/"}),
    ("up --share=x --capture a", {r"a\ directory/", r"a\ file"}),
    ("trace -i \"it's", {"it's"}),
    ("exec node1 ", {"--"}),
    ("run -- newuidm", {"newuidmap"}),
    ("run -- cat --sha", set()),
    ("run -- cat a", {r"a\ directory/", r"a\ file"}),
])
def test_completion(prefix, tmp_path, line, offered):
    (tmp_path / "a directory").mkdir()
    (tmp_path / "a file").touch()
    (tmp_path / "it's").touch()
    assert complete(prefix, line, cwd=tmp_path) == offered


def test_completion_offers_the_nodes_that_are_up(prefix, lab, monkeypatch):
    monkeypatch.setitem(ENVIRONMENT, "VHFI_LAB", str(lab.directory))
    for line in "cable pull ", "exec ", "fault add ", "trace --node ":
        assert complete(prefix, line) == {"node1", "node2"}


@pytest.mark.slow
def test_install_replaces_an_older_one_and_uninstall_leaves_other_files(prefix, tmp_path):
    where = "PREFIX=/opt/lab/", f"DESTDIR={tmp_path}"
    staged = tmp_path / "opt/lab"
    shutil.copytree(prefix, staged, symlinks=True)
    (staged / "bin/qemu-system-x86_64").touch()
    (staged / "share/vhfi/tools/obsolete").touch()
    make("install", *where)
    assert files(staged) == files(prefix) | {"bin/qemu-system-x86_64"}
    for link in "bin/vhfi", "share/vhfi/prebuilt", "share/doc/vhfi/manual":
        assert (staged / link).exists() and not (staged / link).readlink().is_absolute()
    make("uninstall", *where)
    assert files(tmp_path) == {"opt/lab/bin/qemu-system-x86_64"}
    assert "is not installed" in make("uninstall", *where, status=2).stderr


@pytest.mark.parametrize("target", ["install", "uninstall"])
def test_a_bad_prefix_is_refused_and_left_alone(tmp_path, target):
    (tmp_path / "share/vhfi").mkdir(parents=True)
    (tmp_path / "share/vhfi/work").touch()
    for path, cause in (tmp_path, "is not an installation"), ("lab", "absolute"), ("", "absolute"):
        result = make(target, f"PREFIX={path}", status=2)
        assert cause in result.stderr.splitlines()[0]
    assert files(tmp_path) == {"share/vhfi/work"}
