# SPDX-License-Identifier: GPL-2.0-only
"""The recording on one node, which tools/guest/record.sh makes."""

import os
import re
import threading
import time
from contextlib import suppress
from queue import Empty, SimpleQueue

from ..errors import LabError, Timeout
from ..node import Node
from ..session import Session
from .event import LOST, Event

_ANSWER_SECONDS = 120
_EXIT_SECONDS = 10
_EVENT = re.compile(r" *(.*?) +\[(\d+)\] +(\d+): (\S+?):? +(.*)")
_LOST = re.compile(r"CPU:(\d+) \[LOST (\d+) EVENTS\]")


class Recorder:
    """Its times are nanoseconds of the node's own clock."""

    def __init__(self, node: Node, events: list[str], buffer_kib: int) -> None:
        self.name = node.name
        self.mhz = 0.0
        # Every event before this has been read.
        self.horizon = 0
        self._output: SimpleQueue[bytes | LabError] = SimpleQueue()
        self._lost: list[re.Match[str]] = []
        self._session = Session(node, ["vhfi-record", str(buffer_kib), *events])
        reader, self._requests = os.pipe()
        self._thread = threading.Thread(target=self._relay, args=[reader], daemon=True)
        self._thread.start()

    def close(self) -> None:
        os.close(self._requests)
        self._thread.join(_EXIT_SECONDS)
        self._session.__exit__()

    def await_start(self) -> float:
        """Returns the rate of the node's clock, as the node measured it."""
        return float(self._answer()[1])

    def now(self) -> int:
        return self._nanoseconds(self._ask("now")[1])

    def probe(self) -> tuple[int, int]:
        """The least and the most that the host's clock can be ahead of the node's."""
        before = time.monotonic_ns()
        now = self.now()
        return before - now, time.monotonic_ns() - now

    def stop(self) -> None:
        self._ask("stop")

    def read(self) -> tuple[list[Event], bool]:
        """The next events, and whether more are waiting."""
        now = self.now()
        lines, state = self._ask("read")
        events = [event for line in lines for event in self._parse(line)]
        more = state == "more"
        self.horizon = events[-1].time if more and events else now
        return events, more

    def _parse(self, line: str) -> list[Event]:
        if lost := _LOST.fullmatch(line):
            self._lost.append(lost)
        if not (match := _EVENT.fullmatch(line)):
            return []
        task, cpu, ticks, name, text = match.groups()
        at = self._nanoseconds(ticks)
        # The kernel gives a loss no time, so it takes that of the next event.
        losses, self._lost = self._lost, []
        return [*(Event(at, self.name, int(loss[1]), "", LOST, f"count {loss[2]}")
                  for loss in losses), Event(at, self.name, int(cpu), task, name, text.strip())]

    def _nanoseconds(self, ticks: str) -> int:
        return int(int(ticks) * 1000 / self.mhz)

    def _ask(self, request: str) -> tuple[list[str], str]:
        # If the relay has ended, the answer says why.
        with suppress(BrokenPipeError):
            os.write(self._requests, f"{request}\n".encode())
        return self._answer()

    def _answer(self) -> tuple[list[str], str]:
        data = bytearray()
        while not (data.endswith(b"\n") and data.startswith(b"= ", data.rfind(b"\n", 0, -1) + 1)):
            try:
                chunk = self._output.get(timeout=_ANSWER_SECONDS)
            except Empty:
                raise Timeout(f"{self.name} does not answer") from None
            if isinstance(chunk, LabError):
                raise chunk
            data += chunk
        *lines, last, _ = data.decode(errors="replace").split("\n")
        return lines, last[2:]

    def _relay(self, requests: int) -> None:
        errors = bytearray()
        try:
            self._session.wait(requests, self._output.put, errors.extend)
            self._output.put(self._failure(errors.decode(errors="replace")))
        except LabError as error:
            self._output.put(error)
        except (OSError, ValueError):
            pass  # close() gave up waiting, and took the socket away.
        finally:
            os.close(requests)

    def _failure(self, errors: str) -> LabError:
        if unknown := re.search(r"No events enabled with (\S+)", errors):
            return LabError(f"{self.name} has no event {unknown[1]!r}; "
                            f"see 'vhfi exec {self.name} -- trace-cmd list -e'")
        reason = " ".join(errors.split()) or "it was killed"
        return LabError(f"the recording on {self.name} failed: {reason}")
