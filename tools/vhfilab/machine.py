# SPDX-License-Identifier: GPL-2.0-only
"""The command lines of a node's QEMU and of the switch."""

import fcntl
import os
from pathlib import Path

from .node import PORTS, Node
from .products import Products
from .settings import Settings

ETHERNET_SOCKET = "ethernet.sock"

_CABLE_SOCKET = "cable.sock"
_KVM_CREATE_VM = 0xAE01
_GUID_BASE = 0x0276686669000000  # locally administered, then "vhfi"
_KERNEL_ARGUMENTS = [
    "console=ttyS0", "loglevel=5", "panic=-1", "printk.devkmsg=on",
    # Each of these saves an emulated CPU time, at boot or on the data path.
    "cryptomgr.notests", "tsc=reliable", "no_timer_check", "preempt=full", "init_on_alloc=0",
    "mitigations=off",
]


def bare_command(products: Products) -> list[str]:
    return [str(products.qemu), "-nodefaults", "-no-user-config", "-display", "none",
            "-machine", "q35,sata=off,smbus=off,i8042=off",
            "-L", "/usr/share/seabios", "-L", "/usr/share/qemu"]


def command(node: Node, settings: Settings, products: Products) -> list[str]:
    """Run it in the lab's socket directory: whole paths could be too long for sockets."""
    return [*bare_command(products), "-name", f"vhfi-{node.name},debug-threads=on",
            *_processor(), "-smp", str(settings.cpus), "-m", "1G", "-no-reboot",
            *_kernel(node, settings, products),
            *_disk("root", products.image), *_disk("modules", products.modules),
            *_ethernet(node, settings), *_share(settings), *_agent_ports(node),
            "-device", _adapter(node, settings),
            "-chardev", _options("file", id="console", path=node.console_log),
            "-serial", "chardev:console",
            *_listener(node, "qmp"), "-mon", "chardev=qmp,mode=control"]


def switch_command(settings: Settings, products: Products) -> list[str]:
    """As for a node, run it in the lab's socket directory."""
    argv = [str(products.switch), f"--ports={settings.nodes}", f"--ethernet={ETHERNET_SOCKET}"]
    if settings.capture:
        argv += [f"--capture={settings.capture}", f"--snaplen={settings.snaplen or 0}"]
    return [*argv, "."]


def listens(node: Node, settings: Settings) -> bool:
    """Whether the other node of a pair connects its cable and its Ethernet to this one."""
    return node.number == 1 and settings.nodes > 1 and not settings.switch


def device_identity(number: int) -> str:
    return _options("vhfi", id="vhfi", lid=number, guid=hex(_GUID_BASE + number))


def _options(head: str, **values: object) -> str:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return str(value).replace(",", ",,")

    return ",".join([head] + [f"{name}={text(value)}" for name, value in values.items()
                              if value is not None])


def _kvm_works() -> bool:
    # Some virtual machines have a /dev/kvm and no processor support behind it.
    if {"vmx", "svm"}.isdisjoint(Path("/proc/cpuinfo").read_text().split()):
        return False
    try:
        with open("/dev/kvm", "r+b", buffering=0) as kvm:
            os.close(fcntl.ioctl(kvm, _KVM_CREATE_VM))
    except OSError:
        return False
    return True


def _processor() -> list[str]:
    if _kvm_works():
        return ["-accel", "kvm", "-cpu", "host"]
    return ["-accel", "tcg", "-cpu", "Westmere"]


def _kernel(node: Node, settings: Settings, products: Products) -> list[str]:
    arguments = [*_KERNEL_ARGUMENTS, f"vhfi_node={node.number}", f"vhfi_nodes={settings.nodes}"]
    if settings.share:
        arguments.append("vhfi_share=1")
    return ["-kernel", str(products.kernel), "-initrd", str(products.initrd),
            "-append", " ".join(arguments)]


def _disk(name: str, image: Path) -> list[str]:
    return ["-drive", _options("if=none", id=name, file=image, format="raw", snapshot=True),
            "-device", _options("virtio-blk-pci", drive=name)]


def _ethernet(node: Node, settings: Settings) -> list[str]:
    backend = "hubport,id=eth0,hubid=0"
    if settings.cabled:
        backend = _options(f"stream,addr.type=unix,addr.path={ETHERNET_SOCKET}",
                           id="eth0", server=listens(node, settings))
    return ["-netdev", backend,
            "-device", _options("virtio-net-pci", netdev="eth0", romfile="",
                                mac=f"52:54:00:00:00:{node.number:02x}")]


def _share(settings: Settings) -> list[str]:
    if not settings.share:
        return []
    return ["-fsdev", _options("local", id="share", path=settings.share, security_model="none",
                               multidevs="remap"),
            "-device", "virtio-9p-pci,fsdev=share,mount_tag=share"]


def _listener(node: Node, name: str) -> list[str]:
    return ["-chardev", _options("socket", id=name, path=node.socket_name(name), server=True,
                                 wait=False)]


def _agent_ports(node: Node) -> list[str]:
    argv = ["-device", f"virtio-serial-pci,max_ports={PORTS + 1},vectors=2"]
    for port in range(1, PORTS + 1):
        argv += _listener(node, f"port{port}")
        argv += ["-device", f"virtserialport,nr={port},chardev=port{port}"]
    return argv


def _adapter(node: Node, settings: Settings) -> str:
    cable = f"port{node.number}.sock" if settings.switch else _CABLE_SOCKET
    rules = [fault.rule for fault in settings.faults if fault.node in (None, node.number)]
    return _options(device_identity(node.number),
                    cable=cable if settings.cabled else None,
                    listen=listens(node, settings) or None,
                    fault=";".join(rules) or None,
                    capture=settings.capture, snaplen=settings.snaplen)
