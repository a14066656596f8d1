# SPDX-License-Identifier: GPL-2.0-only
"""A program that runs in a node while the caller goes on."""

import shlex
import signal
import subprocess
import tempfile
import threading
from concurrent.futures import Future, wait
from typing import Callable, Sequence

from ..control.session import Session
from ..errors import CommandFailed, LabError, Timeout
from ..output import Sink

_KILL_SECONDS = 3


class Program:
    """Node.start() makes one. Leaving `with` kills it and what it has started."""

    def __init__(self, session: Session, args: Sequence[str], explain: Callable[[], object],
                 input: bytes = b"", sinks: tuple[Sink, Sink] | None = None) -> None:
        self.args = list(args)
        # The exit status, for concurrent.futures.wait()
        self.finished: Future[int] = Future()
        self._session = session
        self._explain = explain
        self._closed = False
        self._changed = threading.Condition()
        self.raw_stdout, self.raw_stderr = bytearray(), bytearray()
        sinks = sinks or (self._keep_in(self.raw_stdout), self._keep_in(self.raw_stderr))
        threading.Thread(target=self._relay, args=[input, *sinks], daemon=True).start()

    def __enter__(self) -> "Program":
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def stdout(self) -> str:
        """What it has printed so far."""
        return bytes(self.raw_stdout).decode(errors="replace")

    @property
    def stderr(self) -> str:
        return bytes(self.raw_stderr).decode(errors="replace")

    @property
    def returncode(self) -> int | None:
        """None while it runs, and 128 + N after a fatal signal N."""
        return self.finished.result() if self.finished.done() else None

    def wait_for(self, text: str, timeout: float | None = 60) -> None:
        """Wait until it has printed the text, on either stream."""
        def printed() -> bool:
            return text in self.stdout or text in self.stderr

        with self._changed:
            self._changed.wait_for(lambda: printed() or self.finished.done(), timeout)
        if not printed():
            if self.returncode is None:
                raise self._overdue(f"print {text!r}", timeout)
            raise LabError(f"{shlex.join(self.args)} exited with {self.returncode} before it "
                           f"printed {text!r}\n{self.stdout}{self.stderr}".rstrip())

    def wait(self, timeout: float | None = None,
             check: bool = True) -> "subprocess.CompletedProcess[str]":
        """With `check`, a status other than 0 raises CommandFailed."""
        if not wait([self.finished], timeout).done:
            raise self._overdue("finish", timeout)
        status = self.finished.result()
        if check and status:
            raise CommandFailed(status, self.args, self.stdout, self.stderr)
        return subprocess.CompletedProcess(self.args, status, self.stdout, self.stderr)

    def send_signal(self, number: int) -> None:
        self._session.signal(number)

    def kill(self) -> None:
        if not self.finished.done():
            self.send_signal(signal.SIGKILL)
            wait([self.finished], _KILL_SECONDS)
        self._close()

    def _overdue(self, goal: str, timeout: float | None) -> Timeout:
        # Once the program has been killed, nothing shows what it was waiting for.
        return Timeout(f"{shlex.join(self.args)} did not {goal} within {timeout:g} s\n"
                       f"{self.stdout}{self.stderr}\n{self._explain()}")

    def _keep_in(self, kept: bytearray) -> Sink:
        def keep(data: bytes) -> None:
            with self._changed:
                kept.extend(data)
                self._changed.notify_all()
        return keep

    def _relay(self, input: bytes, stdout: Sink, stderr: Sink) -> None:
        try:
            with tempfile.TemporaryFile() as stdin:
                stdin.write(input)
                stdin.seek(0)
                self.finished.set_result(self._session.wait(stdin.fileno(), stdout, stderr))
        except Exception as error:
            self.finished.set_exception(error)
        # A node has few ports for commands, so free this one without waiting to be asked.
        self._close()

    def _close(self) -> None:
        with self._changed:
            if not self._closed:
                self._closed = True
                self._session.__exit__()
            self._changed.notify_all()
