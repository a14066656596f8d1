# SPDX-License-Identifier: GPL-2.0-only
"""The Python API, and its pytest plugin."""

import subprocess
import sys

import pytest

from harness.lab import DISTRO, KERNEL, TOP
from vhfilab import CommandFailed, Lab, LabError, Timeout


def test_run_gives_the_streams_and_the_status(lab):
    node = lab.api.node(" Node1 ")
    result = node.run(["sh", "-c", "cat; echo é >&2; exit 3"], input="in", check=False)
    assert (result.returncode, result.stdout, result.stderr) == (3, "in", "é\n")
    with pytest.raises(CommandFailed, match="exited with 2\n.*No such file"):
        node.run(["ls", "/nothing"])
    with pytest.raises(Timeout, match="did not finish within 0.1 s"):
        node.run(["sleep", 600], timeout=0.1)
    with pytest.raises(TypeError, match="list of words"):
        node.run("ls -l")


def test_start_waits_until_the_program_is_ready(lab):
    node = lab.api.node(1)
    with node.start(["sh", "-c", "echo up; sleep 600"], ready="up") as program:
        assert program.returncode is None
    assert program.returncode == 137
    with pytest.raises(LabError, match="exited with 1 before it printed 'up'\ndown"):
        node.start(["sh", "-c", "echo down; false"], ready="up")


def test_a_fault_is_removed_alone(lab):
    node = lab.api.node(2)
    node.fault("delay,qpn=0x7777")
    with node.fault("Drop, qpn=7; drop,qpn=7") as rule:
        assert len(node.faults()) == 3
    assert (node.faults(), rule.hits) == ([("delay,qpn=0x7777,ms=10", 0)], 0)


def test_isolation_ends_only_what_began_within_it(lab):
    node = lab.api.node(1)
    with node.start(["sh", "-c", "echo up; sleep 600"], ready="up") as earlier:
        with lab.api.isolated():
            node.run(["sh", "-c", "setsid sleep 4321 >/dev/null 2>&1 &"])
            node.fault("drop,qpn=7")
            node.pull_cable()
        assert earlier.returncode is None and not node.faults()
    assert "4321" not in lab.node1.sh("cat /proc/[0-9]*/cmdline; true").stdout
    assert lab.vhfi("status").stdout.count("ACTIVE") == 2


@pytest.mark.parametrize("keywords, phrase", [
    (dict(nodes=0), "--nodes"), (dict(share="/nowhere"), "not a directory"),
    (dict(options=["--color"]), "--color")])
def test_a_bad_lab_is_refused_at_once(keywords, phrase):
    with pytest.raises(LabError, match=phrase):
        Lab(**keywords)


@pytest.mark.slow
def test_a_lab_lasts_as_long_as_its_block(built):
    with Lab(nodes=1, distro=DISTRO, kernel=KERNEL) as lab:
        assert "vhfi_0" in lab.node(1).run(["ibv_devinfo"]).stdout
        directory = lab.directory
    assert not directory.exists()
    with pytest.raises(LabError, match="only within"):
        lab.node(1)


@pytest.mark.slow
def test_a_failure_shows_its_explanation_and_trace_and_leaves_nothing(lab, tmp_path):
    (tmp_path / "test_two.py").write_text("""if True:
        def test_fails(vhfi_lab):
            vhfi_lab.node(1).start(["/share/mistakes", "mistake.waits_rightly.*"], ready="waiting")
            vhfi_lab.node(2).run(["/share/mistakes", "mistake.wrong_rkey.*"])
            vhfi_lab.node(2).fault("drop")
            assert False

        def test_is_clean(vhfi_lab):
            assert not vhfi_lab.node(2).faults() and not vhfi_lab.explain().incidents
            assert "mistakes" not in str(vhfi_lab.qps())
        """)
    output = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "vhfilab.pytest_plugin",
         f"--vhfi-lab={lab.directory}"],
        cwd=tmp_path, env=dict(PYTHONPATH=TOP / "tools"), capture_output=True, text=True).stdout
    assert "1 failed, 1 passed" in output, output
    explanation, trace = output.split("- vhfi explain -")[1].split("- vhfi trace -")
    assert "no MR has that key" in explanation and "status=REM_ACCESS_ERR" in trace
