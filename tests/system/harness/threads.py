# SPDX-License-Identifier: GPL-2.0
"""Runs tests/guest/threads beside a test's own traffic."""

import signal
from contextlib import contextmanager

from harness.lab import TIMEOUT, wait_until


def _await_progress(node):
    """Return the program's pid once each of its threads has worked since this call."""
    lines = len(_output(node))
    return wait_until(lambda: _output(node)[lines + 1:], f"{node}'s threads", TIMEOUT)[0]


def _output(node):
    words = node.run("cat", "/run/threads").stdout.split()
    assert all(word.isdigit() for word in words), " ".join(words)
    return words


@contextmanager
def busy_threads(nodes, random):
    """Keep the program running on each node, and end it by kill -9 in the middle of its work."""
    for node in nodes:
        node.run("truncate", "-s0", "/run/threads")
    programs = [node.popen("sh", "-c", 'exec /share/threads "$0" >>/run/threads 2>&1',
                           random.getrandbits(24)) for node in nodes]
    for node in nodes:
        _await_progress(node)
    yield
    for node, program in zip(nodes, programs):
        node.run("kill", "-9", _await_progress(node))
        assert program.wait(TIMEOUT) == 128 + signal.SIGKILL
        program.communicate()
        _output(node)
