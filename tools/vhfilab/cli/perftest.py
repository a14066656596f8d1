# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi perftest`: run a program as the server on node1 and as the client on node2."""

import os
import signal
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Callable, Iterator, TypeVar

from ..control.node import POLL_SECONDS, Node
from ..control.session import Entry, Result, Session, output_of, with_variable
from ..errors import LabError
from ..lab import entry
from ..lab.state import Lab
from ..output import say, writer
from ..tracing.presets import PRESETS
from ..tracing.recorder import Recorder

_LISTEN_SECONDS = 120
_FINISH_SECONDS = 30
_GRACE_SECONDS = 3
_TRACE_BUFFER_KIB = 8192
# Line buffering shows each row of a long run as it is measured. A --root may have no stdbuf.
_LINE_BUFFERED = ["sh", "-c", 'command -v stdbuf >/dev/null && exec stdbuf -oL "$@"; exec "$@"',
                  "vhfi"]

T = TypeVar("T")


def run(lab: Lab, argv: list[str], trace: bool) -> int:
    nodes = lab.select(None)
    server, client = nodes[0], nodes[:2][-1]
    where = entry.of(lab)
    if not trace:
        return _run_pair(server, client, argv, where)
    with ExitStack() as stack:
        # If a buffer fills, keep the start of the run.
        recorders = [stack.enter_context(closing(Recorder(
            node, PRESETS["tid"], _TRACE_BUFFER_KIB, clock="local", overwrite=False)))
            for node in dict.fromkeys([client, server])]
        for recorder in recorders:
            recorder.await_start()
        status = _run_pair(server, client, argv, where)
        for recorder in recorders:
            _print_trace(recorder)
    return status


def _print_trace(recorder: Recorder) -> None:
    dropped = recorder.stop()
    prefix = f"{recorder.name}: ".encode()
    more = True
    while more:
        lines, more = recorder.read()
        writer(1)(b"".join(prefix + line.lstrip() + b"\n" for line in lines))
    if dropped:
        say(f"the trace buffer of {recorder.name} filled; later events are missing")


@contextmanager
def _in_background(session: Session, relay: Callable[[Session], T]) -> Iterator[Future[T]]:
    """Relay the session in a thread. Leaving the block kills the command and waits briefly."""
    pool = ThreadPoolExecutor(1)
    with pool, session:
        outcome = pool.submit(relay, session)
        try:
            yield outcome
        finally:
            session.signal(signal.SIGKILL)
            wait([outcome], _GRACE_SECONDS)


def _run_pair(server_node: Node, client_node: Node, argv: list[str], where: Entry | None) -> int:
    # This environment variable distinguishes our server from any other on the node.
    mark = f"VHFI_SERVER={os.urandom(8).hex()}"
    session = Session(server_node, with_variable(mark, argv), entry=where)
    with _in_background(session, Session.collect) as server:
        address = _wait_for_listener(server_node, mark, server)
        if not address:
            # The server ended without listening, such as after --help or a bad option.
            return _print_server(server.result(), 1)
        status = _run_client(client_node, [*argv, address], where, server)
        wait([server], _GRACE_SECONDS if status else _FINISH_SECONDS)
        if server.done() and server.result().status:
            say(f"the server on {server_node.name} failed:")
            _print_server(server.result(), 2)
            return status or server.result().status
        if not server.done() and not status:
            raise LabError(f"the server on {server_node.name} did not finish")
        return status


def _run_client(node: Node, argv: list[str], where: Entry | None, server: Future[Result]) -> int:
    session = Session(node, [*_LINE_BUFFERED, *argv], entry=where)
    with _in_background(session, lambda it: it.wait(None, writer(1), writer(2))) as client:
        both: list[Future[Any]] = [client, server]
        wait(both, return_when=FIRST_COMPLETED)
        # A client can poll for ever once its server has failed.
        if server.done() and server.result().status and not wait([client], _GRACE_SECONDS).done:
            return server.result().status
        return client.result()


def _wait_for_listener(node: Node, mark: str, server: Future[Result]) -> str | None:
    """Returns the host name that reaches the server, or None if that has ended."""
    deadline = time.monotonic() + _LISTEN_SECONDS
    while not wait([server], POLL_SECONDS).done:
        if address := output_of(node, "vhfi-listening", mark).strip():
            return address
        if time.monotonic() > deadline:
            raise LabError(f"the server on {node.name} did not listen within {_LISTEN_SECONDS} s")
    return None


def _print_server(result: Result, fd: int) -> int:
    writer(fd)(result.stdout)
    writer(2)(result.stderr)
    return result.status
