# SPDX-License-Identifier: GPL-2.0-only
"""How the command of `vhfi run` and `vhfi trace` ends, with all that it started."""

import os
import select
import signal

import pytest

from harness.lab import assert_one_line, wait_until

# Prints the pids of itself, a child, a daemon, and a child that ignores every polite signal.
FAMILY = """
    trap 'echo trapped; exit' INT TERM
    echo $$
    sleep 600 & echo $!
    (setsid sleep 600 & echo $!)
    sh -c 'trap "" INT TERM HUP; echo $$; exec sleep 600' &
    wait"""


@pytest.fixture
def watch():
    """Return a function that takes a pid, and gives one that says whether that has exited."""
    pidfds = []

    def add(pid):
        pidfds.append(pidfd := os.pidfd_open(int(pid)))
        return lambda: bool(select.select([pidfd], [], [], 0)[0])

    yield add
    for pidfd in pidfds:
        if not select.select([pidfd], [], [], 0)[0]:
            signal.pidfd_send_signal(pidfd, signal.SIGKILL)
        os.close(pidfd)


@pytest.mark.slow
@pytest.mark.parametrize("kill, number", [
    (os.kill, signal.SIGTERM), (os.kill, signal.SIGKILL),
    (os.killpg, signal.SIGINT), (os.killpg, signal.SIGKILL)])
def test_signal_ends_the_command_and_all_that_it_started(lab, watch, kill, number):
    vhfi = lab.popen("trace", "--", "sh", "-c", FAMILY, start_new_session=True)
    family = [watch(vhfi.stdout.readline()) for _ in range(4)]
    kill(vhfi.pid, number)
    if number == signal.SIGKILL:
        wait_until(lambda: all(ended() for ended in family), "the processes to end", 20)
    else:
        assert vhfi.wait(60) == 128 + number
        assert all(ended() for ended in family)
        assert vhfi.stdout.readline() == "trapped\n"


def test_command_that_exits_gives_its_status_and_keeps_its_daemon(lab, watch):
    result = lab.vhfi("trace", "--", "sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!; kill $$",
                      check=False)
    assert result.returncode == 128 + signal.SIGTERM
    assert not watch(result.stdout.splitlines()[0])()


@pytest.mark.slow
def test_command_that_cannot_start_gets_one_line(lab, tmp_path):
    (program := tmp_path / "program").touch(0o755)
    assert_one_line(lab.vhfi("trace", "--", program, check=False), "program: Exec format error")


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_run_leaves_nothing_even_of_a_restarted_switch(spare_lab, watch, number):
    script = f'vhfi restart switch; cat "$VHFI_LAB"/sockets/*.pid; {FAMILY}'
    vhfi = spare_lab.popen("run", "--nodes", 1, "--switch", "--", "sh", "-c", script)
    processes = [watch(vhfi.stdout.readline()) for _ in range(6)]
    vhfi.send_signal(number)
    wait_until(lambda: all(ended() for ended in processes), "the processes to end", 20)
