# SPDX-License-Identifier: GPL-2.0
"""Sends commands to tests/guest/verbs_shell in a guest, and reads its replies."""

import errno
import os
import select
import subprocess
from contextlib import contextmanager

import pytest

from harness.lab import SLOWDOWN, TIMEOUT

WAIT_MS = 30_000 * SLOWDOWN
# Keeps the replies to one batch within a pipe's capacity.
_BATCH = 400


class Refused(OSError):
    """A command failed in the guest."""


@contextmanager
def refused(code=errno.EINVAL):
    with pytest.raises(Refused) as refusal:
        yield
    assert refusal.value.errno == code


class VerbsShell:
    def __init__(self, node):
        self._name = node.name
        self._process = node.popen("/share/verbs_shell", text=False, stderr=None)
        self._queued = []
        self._sent = []
        self._input = b""

    @property
    def alive(self):
        return self._process.poll() is None

    def tell(self, *words):
        """Queue a command. If it fails, the next wait() raises."""
        if len(self._queued) == _BATCH:
            self.wait()
        self._queued.append(" ".join(word if isinstance(word, str) else str(int(word))
                                     for word in words))

    def ask(self, *words):
        """Run what is queued and then this command, and return its results."""
        self.tell(*words)
        return self.wait()

    def start(self):
        """Send what is queued, without waiting."""
        if self._queued:
            self._sent += self._queued
            text, self._queued = "\n".join(self._queued) + "\n\n", []
            self._process.stdin.write(text.encode())
            self._process.stdin.flush()

    def wait(self):
        """Run what is queued, and return the results of the last command."""
        self.start()
        commands, self._sent = self._sent, []
        results = None
        for command, reply in zip(commands, self._replies(len(commands))):
            results, _, error = reply.decode()[1:].rpartition(" ")
            if int(error):
                raise Refused(int(error), f"{self._name}: {command[:200]}:"
                              f"{results or ' ' + os.strerror(int(error))}")
        return results and results[1:]

    def _replies(self, count):
        output = self._process.stdout.fileno()
        while self._input.count(b"\n") < count:
            if not select.select([output], [], [], TIMEOUT * SLOWDOWN)[0]:
                self._process.kill()
                self._process.wait()
                raise AssertionError(f"the verbs shell on {self._name} hangs")
            data = os.read(output, 1 << 20)
            assert data, f"the verbs shell on {self._name} ended with {self._process.wait()}"
            self._input += data
        *replies, self._input = self._input.split(b"\n", count)
        return replies

    def close(self):
        """End the program, or wait for its end, and return its exit status."""
        self._process.stdin.close()
        self._process.stdout.close()
        try:
            return self._process.wait(TIMEOUT)
        except subprocess.TimeoutExpired:
            self._process.kill()
            raise
