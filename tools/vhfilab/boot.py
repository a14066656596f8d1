# SPDX-License-Identifier: GPL-2.0-only
"""Bringing a lab up, or one of its nodes back."""

import ctypes
import signal
import socket
import subprocess
import time
from typing import Callable

from . import machine, products, qmp
from .errors import LabError, Timeout, say
from .lab import Lab
from .node import POLL_SECONDS, Node
from .products import Products
from .session import output_of, outputs_of
from .settings import Settings

_PR_SET_PDEATHSIG = 1
_PORT_STATE = ("read -r _ state </sys/class/infiniband/vhfi_0/ports/1/state"
               " && echo $state || echo absent")


def up(lab: Lab, settings: Settings, ends_with_us: bool = False) -> None:
    _refuse_running(lab)
    built = products.build()
    for fault in settings.faults:
        _check_rule(fault.rule, built)
    lab.create()
    with lab.locked():
        _refuse_running(lab)
        lab.clear()
        if settings.capture:
            settings.capture.write_bytes(b"")
        in_child = _die_with_parent if ends_with_us else lambda: None
        try:
            lab.sockets.mkdir(mode=0o700)
            settings.save(lab.settings_file)
            if settings.switch:
                _start_switch(lab, settings, built, in_child)
            nodes = [Node(lab.directory, number) for number in range(1, settings.nodes + 1)]
            _boot(nodes, settings, built, in_child)
        except BaseException:
            lab.clear()
            raise


def restart(lab: Lab, name: str) -> None:
    node = lab.node(name)
    built = products.build()
    with lab.locked():
        settings = Settings.load(lab.settings_file)
        if machine.listens(node, settings):
            raise LabError(f"{node.name} holds the Ethernet of a lab without a switch, "
                           "and cannot restart; use 'vhfi up --switch'")
        if settings.switch and not lab.switch.pid():
            raise LabError(f"the switch has stopped; see {lab.switch.log}")
        node.stop()
        try:
            _boot([node], settings, built, lambda: None)
        except BaseException:
            node.stop()
            raise


def port_state(node: Node, timeout: float) -> str:
    return output_of(node, "sh", "-c", _PORT_STATE, timeout=timeout).strip()


def _refuse_running(lab: Lab) -> None:
    if lab.is_up():
        raise LabError(f"a lab is already up in {lab.directory}; "
                       "run 'vhfi down', or set VHFI_LAB for another")


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _check_rule(rule: str, built: Products) -> None:
    """Only the device can judge a rule. Ask one that has no guest, before touching any file."""
    ours, theirs = socket.socketpair()
    argv = [*machine.bare_command(built), "-S", "-device", machine.device_identity(1),
            "-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "chardev=qmp,mode=control"]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()]) as qemu:
        try:
            theirs.close()
            qmp.request(ours, "qom-set", property="fault-add", value=rule)
        except ConnectionError as error:
            raise LabError("QEMU did not start") from error
        finally:
            qemu.kill()


def _start_switch(lab: Lab, settings: Settings, built: Products,
                  in_child: Callable[[], None]) -> None:
    """Returns once it listens, since a node's Ethernet tries to connect only once."""
    switch = lab.switch
    deadline = time.monotonic() + settings.boot_timeout
    switch.start(machine.switch_command(settings, built), in_child)
    while b"ready" not in switch.log.read_bytes().splitlines():
        if not switch.pid() or time.monotonic() > deadline:
            raise LabError(f"the switch did not start; see {switch.log}")
        time.sleep(POLL_SECONDS)


def _start_subnet(nodes: list[Node], timeout: float) -> None:
    if nodes[0].number == 1:
        output_of(nodes[0], "vhfi-opensm", timeout=timeout)
    outputs_of(nodes, "vhfi-ipoib", timeout=timeout)


def _boot(nodes: list[Node], settings: Settings, built: Products,
          in_child: Callable[[], None]) -> None:
    names = (f"{nodes[0].name} to {nodes[-1].name}" if len(nodes) > 2
             else " and ".join(node.name for node in nodes))
    start = time.monotonic()

    def wait_until(node: Node, failure: str, ready: Callable[[Node, float], bool]) -> None:
        try:
            while (left := start + settings.boot_timeout - time.monotonic()) > 0:
                if ready(node, left):
                    return
                time.sleep(POLL_SECONDS)
        except Timeout:
            pass
        except LabError as error:
            raise _boot_failure(node) from error
        raise LabError(f"{node.name} {failure} within {settings.boot_timeout} s; "
                       f"see {node.console_log}")

    say(f"booting {names}")
    for node in nodes:
        node.start(machine.command(node, settings, built), in_child)
        # The next node's Ethernet tries to connect only once.
        if machine.listens(node, settings):
            wait_until(node, "did not start", _is_listening)
    for node in nodes:
        wait_until(node, "did not start", _has_monitor)
    for node in nodes:
        wait_until(node, "did not boot", lambda node, left: bool(port_state(node, left)))
    for node in nodes:
        wait_until(node, "had no ACTIVE port",
                   lambda node, left: port_state(node, left) == "ACTIVE")
    if settings.sm:
        _start_subnet(nodes, settings.boot_timeout)
    say(f"{names} up after {time.monotonic() - start:.1f} s")


def _is_listening(node: Node, timeout: float) -> bool:
    return _has_monitor(node, timeout) and (node.sockets / machine.ETHERNET_SOCKET).exists()


def _has_monitor(node: Node, timeout: float) -> bool:
    if not node.pid():
        raise node.died()
    try:
        qmp.qom_get(node, "type", timeout)
    except LabError:
        return False
    return True


def _boot_failure(node: Node) -> LabError:
    node.stop()
    lines = node.log.read_text(errors="replace").splitlines()
    errors = [line for line in lines if "warning:" not in line and "terminating on" not in line]
    if errors:
        return LabError(f"{node.name}'s QEMU failed: {errors[-1]}; see {node.log}")
    return LabError(f"{node.name} failed to boot; see {node.console_log}")
