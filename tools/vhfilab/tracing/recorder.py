# SPDX-License-Identifier: GPL-2.0-only
"""Recording trace events on one node. tools/guest/record.sh is the guest's end."""

import os
import re
import threading
from contextlib import suppress
from queue import Empty, SimpleQueue

from ..control.node import Node
from ..control.session import Session
from ..errors import LabError, Timeout

_ANSWER_SECONDS = 120
_EXIT_SECONDS = 10


class Recorder:
    """Starts recording in a new ftrace instance, which close() removes.

    `clock` is a name from trace_clock. A full buffer loses its oldest events with `overwrite`,
    and its newest without.
    """

    def __init__(self, node: Node, events: list[str], buffer_kib: int, clock: str,
                 overwrite: bool) -> None:
        self.name = node.name
        self._output: SimpleQueue[bytes | LabError] = SimpleQueue()
        self._session = Session(node, ["vhfi-record", str(buffer_kib), clock, f"{overwrite:d}",
                                       *events])
        reader, self._requests = os.pipe()
        self._thread = threading.Thread(target=self._relay, args=[reader], daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.close(self._requests)
        self._thread.join(_EXIT_SECONDS)
        self._session.__exit__()

    def await_start(self) -> float:
        """Wait until the events are enabled. Return the TSC's rate in MHz."""
        return float(self._answer()[1])

    def now(self) -> str:
        """Return the trace clock's time, in the form that events have it."""
        return self._ask("now")[1]

    def stop(self) -> bool:
        """Stop recording. Return whether a full buffer refused new events."""
        return self._ask("stop")[1] == "dropped"

    def read(self) -> tuple[list[bytes], bool]:
        """Return the next lines of trace_pipe, and whether more are waiting."""
        lines, state = self._ask("read")
        return lines, state == "more"

    def _ask(self, request: str) -> tuple[list[bytes], str]:
        # If the relay thread has ended, _answer() raises the error that ended it.
        with suppress(BrokenPipeError):
            os.write(self._requests, f"{request}\n".encode())
        return self._answer()

    def _answer(self) -> tuple[list[bytes], str]:
        """Read up to a line that begins with "= ". Return the earlier lines, and its value."""
        data = bytearray()
        while not (data.endswith(b"\n") and data.startswith(b"= ", data.rfind(b"\n", 0, -1) + 1)):
            try:
                chunk = self._output.get(timeout=_ANSWER_SECONDS)
            except Empty:
                raise Timeout(f"{self.name} does not answer") from None
            if isinstance(chunk, LabError):
                raise chunk
            data += chunk
        *lines, last, _ = bytes(data).split(b"\n")
        return lines, last[2:].decode(errors="replace")

    def _relay(self, requests: int) -> None:
        errors = bytearray()
        try:
            self._session.wait(requests, self._output.put, errors.extend)
            self._output.put(self._failure(errors.decode(errors="replace")))
        except LabError as error:
            self._output.put(error)
        except (OSError, ValueError):
            pass  # close() stopped waiting for this thread, and closed the socket.
        finally:
            os.close(requests)

    def _failure(self, errors: str) -> LabError:
        if unknown := re.search(r"No events enabled with (\S+)", errors):
            return LabError(f"{self.name} has no event {unknown[1]!r}; "
                            f"see 'vhfi exec {self.name} -- trace-cmd list -e'")
        reason = " ".join(errors.split()) or "it was killed"
        return LabError(f"the recording on {self.name} failed: {reason}")
