# SPDX-License-Identifier: GPL-2.0-only
"""Starting guests, and waiting until they can be used."""

import re
import time
from typing import Callable

from ..control import ethernet, qmp
from ..control.adapter import Adapter
from ..control.node import Node
from ..control.process import POLL_SECONDS
from ..control.session import output_of, outputs_of
from ..errors import LabError, Timeout
from ..output import say
from . import machine
from .products import Products
from .settings import Settings

# Console lines in which the kernel, modprobe or the initrd says why a boot failed.
_BOOT_ERROR = re.compile(r"vhfi: .* invalid for parameter .*|modprobe: (ERROR|FATAL).*"
                         r"|^(init|mount|vhfi-root): .*")


def port_state(adapter: Adapter, timeout: float) -> str:
    script = (f'set -- {adapter.sysfs}/ports/1/state; read -r _ state <"$1"'
              " && echo $state || echo absent")
    return output_of(adapter.node, "sh", "-c", script, timeout=timeout).strip()


def start(nodes: list[Node], settings: Settings, built: Products,
          in_child: Callable[[], None]) -> None:
    names = (f"{nodes[0].name} to {nodes[-1].name}" if len(nodes) > 2
             else " and ".join(node.name for node in nodes))
    began = time.monotonic()
    say(f"booting {names}")
    for node in nodes:
        # Remove the old log, or a panic in it would be taken for a new one.
        node.console_log.unlink(missing_ok=True)
        for adapter in settings.adapters_of(node) if settings.attach == "vfio-user" else []:
            adapter.server.stop()
            adapter.server.start(machine.server_command(adapter, settings, built), in_child)
            adapter.server.await_ready(settings.boot_timeout)
        node.start(machine.command(node, settings, built), in_child)
        # The next node's Ethernet tries to connect only once, so this one must be listening.
        if machine.listens(node, settings):
            _wait_until(node, "did not start", _is_listening, settings, began)
    for node in nodes:
        _wait_until(node, "did not start", _has_monitor, settings, began)
    complete(nodes, settings, began)
    say(f"{names} up after {time.monotonic() - began:.1f} s")


def complete(nodes: list[Node], settings: Settings, began: float) -> None:
    """Wait for booting guests' ports to be ACTIVE. With --sm, then start opensm and IPoIB."""
    for node in nodes:
        _wait_until(node, "did not boot", _has_booted, settings, began)
    for node in nodes:
        for adapter in settings.adapters_of(node):
            _await_port(adapter, ["ACTIVE"], settings, began)
    if settings.sm:
        if nodes[0].number == 1:
            output_of(nodes[0], "vhfi-opensm", timeout=settings.boot_timeout)
        outputs_of(nodes, "vhfi-ipoib", timeout=settings.boot_timeout)


def await_link(adapter: Adapter, settings: Settings, began: float) -> None:
    """Wait for a running guest's port to be ACTIVE again, unless the user has prevented that."""
    if qmp.is_running(adapter.node) and adapter.is_present() and adapter.get("plugged"):
        _await_port(adapter, ["ACTIVE", "absent"], settings, began)


def _await_port(adapter: Adapter, states: list[str], settings: Settings, began: float) -> None:
    failure = "had no ACTIVE port" + f" on vhfi_{adapter.unit}" * bool(adapter.unit)
    _wait_until(adapter.node, failure, lambda _, left: port_state(adapter, left) in states,
                settings, began)


def _wait_until(node: Node, failure: str, ready: Callable[[Node, float], bool],
                settings: Settings, began: float) -> None:
    try:
        while (left := began + settings.boot_timeout - time.monotonic()) > 0:
            if ready(node, left):
                return
            time.sleep(POLL_SECONDS)
    except Timeout:
        pass
    except LabError as error:
        raise _boot_failure(node) from error
    raise LabError(f"{node.name} {failure} within {settings.boot_timeout} s; "
                   f"see {node.console_log}")


def _has_booted(node: Node, timeout: float) -> bool:
    output_of(node, "true", timeout=timeout)
    return True


def _is_listening(node: Node, timeout: float) -> bool:
    return _has_monitor(node, timeout) and (node.sockets / ethernet.SOCKET).exists()


def _has_monitor(node: Node, timeout: float) -> bool:
    if not node.pid():
        raise node.died()
    try:
        qmp.ask(node, "query-status", timeout)
    except LabError:
        return False
    return True


def _boot_failure(node: Node) -> LabError:
    node.stop()
    lines = node.log.read_text(errors="replace").splitlines()
    errors = [line for line in lines if "warning:" not in line and "terminating on" not in line]
    if errors:
        return LabError(f"{node.name}'s QEMU failed: {errors[-1]}; see {node.log}")
    console = node.console_log.read_text(errors="replace") if node.console_log.exists() else ""
    boot_errors = [found[0] for found in map(_BOOT_ERROR.search, console.splitlines()) if found]
    cause = f": {boot_errors[0]}" if boot_errors else ""
    return LabError(f"{node.name} failed to boot{cause}; see {node.console_log}")
