# SPDX-License-Identifier: GPL-2.0-only
"""Booting a lab, and restarting a part of it."""

import shlex
import socket
import subprocess
import time
from typing import Callable

from ..control import ethernet, qmp
from ..control.node import Node
from ..control.process import die_with_parent
from ..errors import LabError, Timeout
from ..output import say
from ..words import plain
from . import fabric, machine, packages, products, startup
from .products import Products
from .settings import Settings
from .state import Lab

_ANSWER_SECONDS = 10


def up(lab: Lab, settings: Settings, ends_with_us: bool = False) -> None:
    _refuse_running(lab)
    built = _prepare(settings)
    lab.create()
    with lab.locked():
        _refuse_running(lab)
        lab.clear()
        lab.remove_logs()
        if settings.capture:
            settings.capture.write_bytes(b"")
        in_child = die_with_parent if ends_with_us else lambda: None
        try:
            lab.sockets.mkdir(mode=0o700)
            settings.save(lab.settings_file)
            if settings.switch:
                _start_switch(lab, settings, built, in_child)
            startup.start(_nodes(lab, settings), settings, built, in_child)
        except BaseException:
            lab.clear()
            raise
    if settings.gdb:
        for node in lab.nodes():
            say(f"{node.name}: in gdb, target remote {node.sockets / node.socket_name('gdb')}")


def script(lab: Lab, settings: Settings) -> list[str]:
    """Return the commands that `up` would run, as lines for a shell."""
    built = _prepare(settings)
    commands = [machine.switch_command(settings, built, lab.wiring_file)] * settings.switch
    if settings.attach == "vfio-user":
        commands += [machine.server_command(adapter, settings, built)
                     for node in _nodes(lab, settings) for adapter in settings.adapters_of(node)]
    commands += [machine.command(node, settings, built) for node in _nodes(lab, settings)]
    sockets = shlex.quote(str(lab.sockets))
    wiring = shlex.join(["printf", r"%s\n", *fabric.of(settings).wiring().split("\n")[:-1]])
    return [f"mkdir -p -m 700 {sockets} && cd {sockets}"
            + f" && {wiring} >{lab.wiring_file.name}" * settings.switch,
            *(f"{shlex.join(argv)} &" for argv in commands)]


def restart(lab: Lab, name: str) -> None:
    if plain(name) == lab.switch.name:
        _restart_switch(lab)
    else:
        _restart_node(lab, lab.node(name))


def remedy(lab: Lab, name: str) -> str:
    """Return advice on how to get the node or switch of that name running again."""
    if name != lab.switch.name and machine.listens(lab.node(name), lab.settings()):
        return "run 'vhfi down' and 'vhfi up'"
    return f"run 'vhfi restart {name}'"


def _restart_node(lab: Lab, node: Node) -> None:
    with lab.locked():
        settings = lab.settings()
        if machine.listens(node, settings):
            raise LabError(f"{node.name} holds the Ethernet of a lab without a switch, "
                           "and cannot restart; use 'vhfi up --switch'")
        if settings.switch and not lab.switch.pid():
            raise LabError(f"{lab.switch.died()}, and {remedy(lab, lab.switch.name)}")
        if settings.switch and not ethernet.answers(lab.switch, _ANSWER_SECONDS):
            raise LabError(f"the switch does not answer; {remedy(lab, lab.switch.name)}")
        built = _prepare(settings)
        node.stop()
        try:
            startup.start([node], settings, built, lambda: None)
        except BaseException:
            node.stop()
            raise


def _restart_switch(lab: Lab) -> None:
    nodes = lab.select(None)
    with lab.locked():
        settings = lab.settings()
        if not settings.switch:
            raise LabError("the lab has no switch")
        built = _prepare(settings)
        lab.switch.stop()
        _start_switch(lab, settings, built, lambda: None)
        # The adapters' cables reconnect by themselves. One node's failure must not cost the
        # others their Ethernet.
        joined, silent = [], []
        for node in nodes:
            try:
                node.stop_if_panicked()
                ethernet.reconnect(node)
                joined.append(node)
            except Timeout:
                silent.append(node.name)
            except LabError:
                if node.pid():
                    raise
        began = time.monotonic()
        for node in joined:
            for adapter in lab.adapters(node.name):
                startup.await_link(adapter, settings, began)
    if silent:
        raise LabError(f"the switch runs, but {' and '.join(silent)} did not answer, and will have "
                       "no Ethernet until the next restart of the node or the switch")


def complete_reboot(lab: Lab, node: Node) -> None:
    settings = lab.settings()
    # The link stays up through a guest's reset. Toggle it, so that the switch sends a trap and
    # opensm configures the port again.
    for adapter in lab.adapters(node.name):
        if settings.switch and adapter.get("plugged"):
            for plugged in False, True:
                adapter.set("plugged", plugged)
    startup.complete([node], settings, time.monotonic())


def _nodes(lab: Lab, settings: Settings) -> list[Node]:
    return [Node(lab.directory, number) for number in range(1, settings.nodes + 1)]


def _prepare(settings: Settings) -> Products:
    """Build what the settings need. Check the fault rules and module parameters against that."""
    built = products.build(settings)
    for fault in settings.faults:
        (_check_rule if settings.attach == "builtin" else _check_served_rule)(fault.rule, built)
    if settings.parameters:
        known = products.module_parameters(settings.kernel)
        for parameter in settings.parameters:
            if parameter.name not in known:
                raise LabError(f"the driver has no parameter {parameter.name!r}; "
                               f"it has {', '.join(known)}")
    return built._replace(image=packages.image(settings)) if settings.packages else built


def _refuse_running(lab: Lab) -> None:
    if lab.is_up():
        raise LabError(f"a lab is already up in {lab.directory}; "
                       "run 'vhfi down', or set VHFI_LAB for another")


def _check_rule(rule: str, built: Products) -> None:
    """Have the device parse the rule, in a QEMU without a guest, before `up` changes any file."""
    ours, theirs = socket.socketpair()
    argv = [*machine.bare_command(built.qemu), "-S", "-device", "vhfi,id=vhfi",
            "-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "chardev=qmp,mode=control"]
    with subprocess.Popen(argv, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()],
                          preexec_fn=die_with_parent) as qemu:
        try:
            theirs.close()
            qmp.request(ours, "qom-set", path=f"{qmp.DEVICES}/vhfi", property="fault-add",
                        value=rule)
        except ConnectionError as error:
            raise LabError("QEMU did not start") from error
        finally:
            qemu.kill()


def _check_served_rule(rule: str, built: Products) -> None:
    result = subprocess.run([built.server, "--dry-run", f"--fault={rule}", "unused.sock"],
                            capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise LabError(result.stderr.removeprefix(f"{built.server.name}: ").strip())


def _start_switch(lab: Lab, settings: Settings, built: Products,
                  in_child: Callable[[], None]) -> None:
    """Start the switch and wait until it listens, since QEMU connects its Ethernet only once."""
    lab.wiring_file.write_text(fabric.of(settings).wiring(), encoding="utf-8")
    lab.switch.start(machine.switch_command(settings, built, lab.wiring_file), in_child)
    lab.switch.await_ready(settings.boot_timeout)
