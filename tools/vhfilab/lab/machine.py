# SPDX-License-Identifier: GPL-2.0-only
"""The command lines of a node's QEMU, of a vfio-user server and of the switch."""

import fcntl
import json
import os
import re
from pathlib import Path

from ..control import ethernet, ports, qmp
from ..control.adapter import Adapter
from ..control.node import Node
from . import fabric
from .products import Products
from .settings import Settings

_KVM_CREATE_VM = 0xAE01
_KERNEL_ARGUMENTS = [
    "console=ttyS0", "loglevel=5", "printk.devkmsg=on",
    # Each of these saves an emulated CPU time, at boot or on the data path.
    "cryptomgr.notests", "tsc=reliable", "no_timer_check", "preempt=full", "init_on_alloc=0",
    "mitigations=off", "noreplace-smp", "initcall_blacklist=jent_mod_init",
]


def bare_command(qemu: Path) -> list[str]:
    return [str(qemu), "-nodefaults", "-no-user-config", "-display", "none",
            "-machine", "q35,sata=off,smbus=off,i8042=off",
            "-L", str(qemu.parent / "firmware")]


def command(node: Node, settings: Settings, products: Products) -> list[str]:
    """Return QEMU's command line, to be run in the lab's socket directory.

    Socket paths are relative, because absolute ones could be too long for a socket address.
    """
    return [*bare_command(products.qemu), "-name", f"vhfi-{node.name},debug-threads=on",
            "-d", "guest_errors", *_processor(), "-smp", str(settings.cpus),
            *_memory(settings), *_kernel(node, settings, products), *_iommu(settings),
            *_disk("root", products.image, products.image_is_writable),
            *_disk("modules", products.modules),
            *_ethernet(node, settings), *_export("share", settings.share),
            *_export("root", settings.root, readonly=True), *_agent_ports(node, settings),
            *_adapters(node, settings), *_gdb(node, settings),
            "-chardev", _options("file", id="console", path=node.console_log),
            "-serial", "chardev:console", *_monitor(node, qmp.MONITOR), *_monitor(node, "qmp")]


def switch_command(settings: Settings, products: Products, wiring: Path) -> list[str]:
    """Return the switch's command line, also to be run in the lab's socket directory."""
    argv = [str(products.switch), f"--wiring={wiring.name}", f"--ethernet={ethernet.SOCKET}"]
    if settings.link_rate:
        argv.append(f"--link-rate={settings.link_rate}")
    if settings.capture and not settings.capture_at:
        argv += [f"--capture={settings.capture}", f"--snaplen={settings.snaplen or 0}"]
    return [*argv, "."]


def listens(node: Node, settings: Settings) -> bool:
    """Whether this node is the listening end of a switchless pair's Ethernet."""
    return node.number == 1 and settings.nodes > 1 and not settings.switch


def server_command(adapter: Adapter, settings: Settings, products: Products) -> list[str]:
    """Return the command line of the adapter's server, to be run in that directory too."""
    return [str(products.server), f"--control={adapter.control_socket}",
            *(f"--{name}" if value is True else f"--{name}={value}"
              for name, value in _properties(adapter, settings).items()),
            adapter.node.socket_name(adapter.id)]


def device(adapter: Adapter, settings: Settings) -> dict[str, object]:
    """Return the adapter's device as device_add takes it."""
    place = dict(id=adapter.id, bus=_root_port(adapter))
    if settings.attach == "builtin":
        return dict(driver="vhfi", **place, **_properties(adapter, settings))
    return dict(driver="vfio-user-pci", **place,
                socket=dict(type="unix", path=adapter.node.socket_name(adapter.id)))


def _properties(adapter: Adapter, settings: Settings) -> dict[str, object]:
    built = fabric.of(settings)
    guest = built.guests[adapter.name]
    captures = settings.capture and settings.capture_at in (None, adapter.name)
    given = {"lid": guest.lids[1], "guid": settings.topology and guest.guid,
             "cable": built.socket(guest), "listen": built.listens(guest),
             "link-rate": settings.link_rate,
             "fault": ";".join(settings.rules_for(adapter.node.number, adapter.unit)),
             "capture": captures and str(settings.capture),
             "capture-rx": settings.capture_at == adapter.name,
             "snaplen": captures and settings.snaplen}
    return {name: value for name, value in given.items() if value}


def _root_port(adapter: Adapter) -> str:
    return f"adapter-slot{adapter.unit or ''}"


def _adapters(node: Node, settings: Settings) -> list[str]:
    argv = []
    for adapter in settings.adapters_of(node):
        given = device(adapter, settings)
        # QEMU takes a socket's address only as JSON.
        text = (json.dumps(given) if "socket" in given
                else _options(str(given.pop("driver")), **given))
        argv += ["-device", _options("pcie-root-port,io-reserve=0", id=_root_port(adapter),
                                     chassis=adapter.unit + 1), "-device", text]
    return argv


def _options(head: str, **values: object) -> str:
    def text(value: object) -> str:
        if isinstance(value, bool):
            return "on" if value else "off"
        return str(value).replace(",", ",,")

    return ",".join([head] + [f"{name}={text(value)}" for name, value in values.items()
                              if value is not None])


def kvm_works() -> bool:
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
    if kvm_works():
        return ["-accel", "kvm", "-cpu", "host"]
    return ["-accel", "tcg,thread=multi", "-cpu", "Westmere"]


def _clock_arguments() -> list[str]:
    """An emulated CPU reads the host's TSC, so tell the guest its rate, which is half the BogoMIPS.

    If the host interrupts the guest's own calibration, its clock can run many times too fast.
    libpsm2, which MPI loads, then dies of SIGILL.
    """
    given = re.search(r"^bogomips\s*: ([0-9.]+)", Path("/proc/cpuinfo").read_text(), re.M)
    return [f"tsc_early_khz={float(given[1]) * 500:.0f}"] if given and not kvm_works() else []


def _memory(settings: Settings) -> list[str]:
    size = f"{settings.memory_mib}M"
    shared = ["-object", f"memory-backend-memfd,id=ram,size={size},share=on",
              "-machine", "memory-backend=ram"]
    return ["-m", size, *shared * (settings.attach == "vfio-user")]


def _kernel(node: Node, settings: Settings, products: Products) -> list[str]:
    arguments = [*_KERNEL_ARGUMENTS, *_clock_arguments(), f"vhfi_node={node.number}"]
    # QEMU 10 can abort if one emulated CPU moves a BAR while another accesses any device. So
    # tools/guest/boot.sh starts the other CPUs, once the kernel has sized the BARs.
    if settings.cpus > 1:
        arguments.append("maxcpus=1")
    if settings.share:
        arguments.append("vhfi_share=1")
    if settings.root:
        arguments.append("vhfi_root=1")
    if settings.has_own_provider:
        arguments.append("vhfi_provider=vhfi")
    if settings.iommu:
        arguments += ["intel_iommu=on", "iommu.strict=1"]
    if settings.gdb:
        arguments.append("nokaslr")
    # modprobe reads the kernel's command line, so these also apply when the driver is reloaded.
    arguments += [f"vhfi.{parameter.name}={parameter.value}" for parameter in settings.parameters
                  if parameter.node in (None, node.number)]
    return ["-kernel", str(products.kernel), "-initrd", str(products.initrd),
            "-append", " ".join(arguments)]


def _iommu(settings: Settings) -> list[str]:
    """QEMU requires the IOMMU to precede every PCI device on its command line."""
    return ["-device", "intel-iommu,intremap=off,aw-bits=48"] if settings.iommu else []


def _gdb(node: Node, settings: Settings) -> list[str]:
    return [*_listener(node, "gdb"), "-gdb", "chardev:gdb"] if settings.gdb else []


def _disk(name: str, image: Path, writable: bool = False) -> list[str]:
    return ["-drive", _options("if=none", id=name, file=image, format="raw", snapshot=not writable),
            "-device", _options("virtio-blk-pci", drive=name)]


def _ethernet(node: Node, settings: Settings) -> list[str]:
    device = _options("virtio-net-pci", romfile="", mac=f"52:54:00:00:00:{node.number:02x}")
    # With no backend QEMU discards frames. An empty hub would hold them, and stall the queue.
    if not settings.cabled:
        return ["-device", device]
    stream = ["-netdev", _options(f"stream,addr.type=unix,addr.path={ethernet.SOCKET}",
                                  id=ethernet.STREAM_ID, server=listens(node, settings))]
    if not settings.switch:
        return [*stream, "-device", _options(device, netdev=ethernet.STREAM_ID)]
    # A NIC's own netdev cannot be replaced, as a new switch requires. One behind a hub can.
    return [*stream, "-netdev", _options("hubport,hubid=0", id=ethernet.UPLINK_ID,
                                         netdev=ethernet.STREAM_ID),
            "-netdev", "hubport,hubid=0,id=nic", "-device", _options(device, netdev="nic")]


def _export(tag: str, directory: Path | None, readonly: bool = False) -> list[str]:
    if not directory:
        return []
    return ["-fsdev", _options("local", id=tag, path=directory, security_model="none",
                               multidevs="remap", readonly=readonly),
            "-device", _options("virtio-9p-pci", fsdev=tag, mount_tag=tag)]


def _listener(node: Node, name: str) -> list[str]:
    return ["-chardev", _options("socket", id=name, path=node.socket_name(name), server=True,
                                 wait=False)]


def _monitor(node: Node, name: str) -> list[str]:
    return [*_listener(node, name), "-mon", f"chardev={name},mode=control"]


def _agent_ports(node: Node, settings: Settings) -> list[str]:
    argv = ["-device", f"virtio-serial-pci,max_ports={ports.PORTS + 1},vectors=2"]
    for number, name in ports.NAMES.items():
        argv += _listener(node, name)
        # QEMU 11's queues are small: ports are cheap, and a burst of hot-plugs would overflow one.
        if settings.attach == "vfio-user":
            argv += ["-device", json.dumps(ports.device(number))]
    return argv
