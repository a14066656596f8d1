# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi perftest`: run a program as the server on node1 and as the client on node2."""

import os
import time
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import ExitStack, closing

from ..api.lab import Lab
from ..api.node import Node
from ..api.program import Program
from ..control import node as control
from ..control.process import POLL_SECONDS
from ..control.session import output_of, with_variable
from ..errors import LabError
from ..lab import state
from ..output import say, writer
from ..sweep.runs import POINT_VARIABLE
from ..tracing.presets import PRESETS
from ..tracing.recorder import Recorder

_LISTEN_SECONDS = 120
_FINISH_SECONDS = 30
_GRACE_SECONDS = 3
_TRACE_BUFFER_KIB = 8192


def run(lab: Lab, argv: list[str], trace: bool) -> int:
    nodes = state.Lab(lab.directory).select(None)
    server, client = nodes[0], nodes[:2][-1]
    if not trace:
        return _run_pair(lab, server, client, argv)
    with ExitStack() as stack:
        # If a buffer fills, keep the start of the run.
        recorders = [stack.enter_context(closing(Recorder(
            node, PRESETS["tid"], _TRACE_BUFFER_KIB, clock="local", overwrite=False)))
            for node in dict.fromkeys([client, server])]
        for recorder in recorders:
            recorder.await_start()
        status = _run_pair(lab, server, client, argv)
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


def _run_pair(lab: Lab, server_node: control.Node, client_node: control.Node,
              argv: list[str]) -> int:
    # A sweep must see whether each side ends by itself once the other has failed.
    grace = None if POINT_VARIABLE in os.environ else _GRACE_SECONDS
    # This environment variable distinguishes our server from any other on the node.
    mark = f"VHFI_SERVER={os.urandom(8).hex()}"
    with lab.node(server_node.name).start(with_variable(mark, argv)) as server:
        address = _wait_for_listener(server_node, mark, server)
        if not address:
            # The server ended without listening, such as after --help or a bad option.
            return _print_server(server, 1)
        status = _run_client(lab.node(client_node.name), [*argv, address], server, grace)
        wait([server.finished], grace and (grace if status else _FINISH_SECONDS))
        if server.returncode:
            say(f"the server on {server_node.name} failed:")
            _print_server(server, 2)
            return status or server.returncode
        if server.returncode is None and not status:
            raise LabError(f"the server on {server_node.name} did not finish")
        return status


def _run_client(node: Node, argv: list[str], server: Program, grace: float | None) -> int:
    with node.start(argv, output=(writer(1), writer(2))) as client:
        wait([client.finished, server.finished], return_when=FIRST_COMPLETED)
        # A client can poll for ever once its server has failed.
        if server.returncode and not wait([client.finished], grace).done:
            return server.returncode
        return client.finished.result()


def _wait_for_listener(node: control.Node, mark: str, server: Program) -> str | None:
    """Returns the host name that reaches the server, or None if that has ended."""
    deadline = time.monotonic() + _LISTEN_SECONDS
    while not wait([server.finished], POLL_SECONDS).done:
        if address := output_of(node, "vhfi-listening", mark).strip():
            return address
        if time.monotonic() > deadline:
            raise LabError(f"the server on {node.name} did not listen within {_LISTEN_SECONDS} s")
    return None


def _print_server(server: Program, fd: int) -> int:
    writer(fd)(bytes(server.raw_stdout))
    writer(2)(bytes(server.raw_stderr))
    return server.finished.result()
