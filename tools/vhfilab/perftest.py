# SPDX-License-Identifier: GPL-2.0-only
"""A perftest program's two halves: the server on node1 and the client on node2."""

import os
import signal
import time
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from typing import Any, Callable, Iterator, TypeVar

from .errors import LabError, say
from .lab import Lab
from .node import POLL_SECONDS, Node
from .session import Result, Session, output_of
from .terminal import writer

_LISTEN_SECONDS = 120
_FINISH_SECONDS = 30
_GRACE_SECONDS = 3

T = TypeVar("T")


def run(lab: Lab, argv: list[str], trace: bool) -> int:
    nodes = lab.select(None)
    server, client = nodes[0], nodes[:2][-1]
    if not trace:
        return _run_pair(server, client, argv)
    traced = [client] if client is server else [client, server]
    try:
        for node in traced:
            output_of(node, "vhfi-trace", "start")
        status = _run_pair(server, client, argv)
        for node in traced:
            _print_trace(node)
        return status
    finally:
        for node in traced:
            with suppress(LabError):
                output_of(node, "vhfi-trace", "stop", timeout=10)


@contextmanager
def _in_background(session: Session, relay: Callable[[Session], T]) -> Iterator[Future[T]]:
    """Leaving the block ends the command, and waits a little for it to go."""
    pool = ThreadPoolExecutor(1)
    with pool, session:
        outcome = pool.submit(relay, session)
        try:
            yield outcome
        finally:
            session.signal(signal.SIGKILL)
            wait([outcome], _GRACE_SECONDS)


def _run_pair(server_node: Node, client_node: Node, argv: list[str]) -> int:
    # The mark tells this server's socket from that of a run beside it.
    mark = f"VHFI_SERVER={os.urandom(8).hex()}"
    with _in_background(Session(server_node, ["env", mark, *argv]), Session.collect) as server:
        address = _wait_for_listener(server_node, mark, server)
        if not address:
            # It printed its help, say, or refused an option.
            return _print_server(server.result(), 1)
        status = _run_client(client_node, [*argv, address], server)
        wait([server], _GRACE_SECONDS if status else _FINISH_SECONDS)
        if server.done() and server.result().status:
            say(f"the server on {server_node.name} failed:")
            _print_server(server.result(), 2)
            return status or server.result().status
        if not server.done() and not status:
            raise LabError(f"the server on {server_node.name} did not finish")
        return status


def _run_client(node: Node, argv: list[str], server: Future[Result]) -> int:
    # Line buffering shows each row of a long run as it is measured.
    session = Session(node, ["stdbuf", "-oL", *argv])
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


def _print_trace(node: Node) -> None:
    with Session(node, ["vhfi-trace", "read"]) as session:
        result = session.collect()
    prefix = f"{node.name}: ".encode()
    writer(1)(b"".join(prefix + line.lstrip() for line in result.stdout.splitlines(True)))
    writer(2)(result.stderr)
