# SPDX-License-Identifier: GPL-2.0-only
"""A lab's fabric: a topology with the guests placed in it, and a GUID, a LID and a name for all."""

import itertools
import re
from collections import Counter
from functools import lru_cache
from typing import Iterator

from ..errors import LabError
from ..words import adapter_name, covered_by, plain
from . import addresses, placement, topology
from .settings import Settings
from .topology import ADAPTER, SWITCH, Device, Port

# As in qemu-model/switch/wiring.h
_SWITCH_LID = 37
# Unless the topology gives one, node2/1 has LID 102.
_LIDS_PER_UNIT = 100


class Fabric:
    """A guest's adapter is a device with one port, whose id is the adapter's name."""

    def __init__(self, devices: list[Device], guests: dict[str, Device]) -> None:
        self.devices = devices
        self.guests = guests
        # ibnetdiscover makes ids from GUIDs, and then the description is what people know.
        described = Counter(plain(device.description) for device in devices)
        taken = {plain(device.id) for device in devices}
        self._names = {
            device: device.description if re.fullmatch("[shr]-[0-9a-f]{16}", device.id, re.I)
            and described[key := plain(device.description)] == 1 and key not in taken
            and re.fullmatch(r"(?!node[0-9]+(/[0-9])?$).+", key) else device.id
            for device in devices}

    def is_guest(self, device: Device) -> bool:
        return self.guests.get(device.id) is device

    def name(self, device: Device) -> str:
        return self._names[device]

    def port_name(self, port: Port) -> str:
        """This is the name that find_port() takes."""
        name = self.name(port.device)
        return name if self.is_guest(port.device) else f"{name}/{port.number}"

    def cables(self) -> Iterator[tuple[Port, Port]]:
        order = {device: index for index, device in enumerate(self.devices)}
        for device in self.devices:
            for number, far in sorted(device.cables.items()):
                if (order[device], number) < (order[far.device], far.number):
                    yield Port(device, number), far

    def with_guid(self, guid: int) -> Device:
        return next(device for device in self.devices if device.guid == guid)

    def reached_from(self, start: Device) -> set[Device]:
        """Only switches forward."""
        reached, waiting = {start}, [start]
        while waiting:
            for device, _ in waiting.pop().cables.values():
                if device not in reached and device.kind == SWITCH:
                    waiting.append(device)
                reached.add(device)
        return reached

    def find_port(self, text: str) -> Port:
        """Take a guest's adapter, or another device's name, description or GUID and its port."""
        if re.fullmatch(r"node[0-9]+(/\w*)?", plain(text)):
            return Port(self.guests[covered_by(text, list(self.guests))[0]], 1)
        name, _, number = text.rpartition("/")
        if not (found := self._find(text)):
            found = self._find(name) if plain(number).isdecimal() else []
        else:
            number = ""
        if not found:
            example = next((f", or a port such as {self.port_name(near)!r}"
                            for near, _ in self.cables() if not self.is_guest(near.device)), "")
            raise LabError(f"there is no node or port {text!r}; give one such as node1{example}")
        if len(found) > 1:
            raise LabError(f"{len(found)} devices fit {text!r}; use an id such as {found[0].id!r}")
        device, = found
        ports = [int(plain(number))] if number else list(device.cables)
        if len(ports) != 1 or ports[0] not in device.cables:
            raise LabError(f"{text!r} names no cable; {self.name(device)} has them at ports "
                           f"{', '.join(map(str, sorted(device.cables))) or 'none'}")
        return Port(device, ports[0])

    def _find(self, name: str) -> list[Device]:
        key = plain(name)
        by_id = [device for device in self.devices
                 if key in (plain(device.id), f"{device.guid:#x}", f"{device.guid:#018x}")]
        return by_id or [device for device in self.devices
                         if key and key in map(plain, [device.description, *device.former_names])]

    def socket(self, guest: Device) -> str | None:
        """Return the name of the socket of a guest's cable, if it has one."""
        if not (far := guest.cables.get(1)):
            return None
        number = list(self.guests).index(guest.id) + 1
        if not self.is_guest(far.device):
            return f"port{number}.sock"
        first = min(number, list(self.guests).index(far.device.id) + 1)
        return "cable.sock" if first == 1 else f"cable{first}.sock"

    def listens(self, guest: Device) -> bool:
        """Of two guests' adapters on one cable, the first listens."""
        far = guest.cables.get(1)
        return bool(far and self.is_guest(far.device)
                    and list(self.guests).index(guest.id) < list(self.guests).index(far.device.id))

    def wiring(self) -> str:
        """Return the file for `vhfi-switch --wiring`, which holds all but the guests."""
        lines = []
        for device in itertools.filterfalse(self.is_guest, self.devices):
            description = "".join(filter(str.isprintable, device.description))
            lines.append(f"node {device.guid:x} {device.kind} {device.ports} {device.vendor:x} "
                         f"{device.model:x} {device.system_guid:x} {description}")
            lines += [f"address {device.guid:x} {port} {guid:x} {device.lids[port]}"
                      for port, guid in device.guids.items()]
        for cable in self.cables():
            near, far = sorted(cable, key=lambda end: self.is_guest(end.device))
            if not self.is_guest(far.device):
                lines.append(f"cable {near.device.guid:x} {near.number} "
                             f"{far.device.guid:x} {far.number}")
            elif not self.is_guest(near.device):
                lines.append(f"socket {near.device.guid:x} {near.number} {far.device.lids[1]} "
                             f"{self.socket(far.device)}")
        return "".join(f"{line}\n" for line in lines)


def of(settings: Settings) -> Fabric:
    return _build(settings.topology, settings.nodes, settings.adapters, settings.switch)


@lru_cache(maxsize=1)
def _build(text: str | None, nodes: int, units: int, switch: bool) -> Fabric:
    """The guests come in the order node1, node2, node1/1, node2/1, which numbers their sockets."""
    guests, usual_lids = {}, {}
    for unit, number in itertools.product(range(units), range(1, nodes + 1)):
        guest = Device(adapter_name(f"node{number}", unit), ADAPTER, 1, f"node{number} vhfi_{unit}")
        guests[guest.id], usual_lids[Port(guest, 1)] = guest, number + unit * _LIDS_PER_UNIT
    if text is not None:
        others = placement.place(topology.parse(text),
                                 [[*guests.values()][first::nodes] for first in range(nodes)])
    elif switch:
        others = [Device("switch", SWITCH, len(guests), "vhfi-switch", lids={0: _SWITCH_LID})]
        for number, guest in enumerate(guests.values(), 1):
            topology.connect(Port(others[0], number), Port(guest, 1))
    else:
        others = []
        if nodes == 2:
            topology.connect(*(Port(guest, 1) for guest in guests.values()))
    devices = [*others, *guests.values()]
    addresses.give_lids(devices, usual_lids)
    addresses.give_guids(devices)
    return Fabric(devices, guests)
