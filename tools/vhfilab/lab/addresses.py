# SPDX-License-Identifier: GPL-2.0-only
"""Giving a fabric's devices the LIDs and GUIDs that its topology leaves out."""

import itertools

from ..errors import UsageError
from .topology import MAX_LID, SWITCH, Device, Port

# As in include/vhfi/link.h, include/vhfi/device.h and qemu-model/switch/wiring.h
_GUID_BASE = 0x0276686669000000
_SWITCH_GUID = _GUID_BASE + 0x10000
_VENDOR, _MODEL = _GUID_BASE >> 40, 0x10f0


def _end_ports(devices: list[Device]) -> list[Port]:
    """Return the ports that have a LID and a GUID."""
    return [Port(device, number) for device in devices
            for number in ([0] if device.kind == SWITCH else device.cables or [1])]


def give_lids(devices: list[Device], usual: dict[Port, int]) -> None:
    """Keep the file's LIDs unless they clash. Then come the usual ones, and then any."""
    ports = _end_ports(devices)
    if len(ports) > MAX_LID:
        raise UsageError(f"a subnet has at most {MAX_LID} LIDs")
    given: dict[Port, int] = {}
    taken = {0}
    wishes = [(port, port.device.lids.get(port.number, 0)) for port in ports]
    for port, lid in [*wishes, *usual.items()]:
        if port not in given and lid not in taken:
            given[port] = lid
            taken.add(lid)
    free = (lid for lid in itertools.count() if lid not in taken)
    for port in ports:
        port.device.lids[port.number] = given.get(port) or next(free)


def give_guids(devices: list[Device]) -> None:
    guids = {guid for device in devices for guid in (device.guid, *device.guids.values())}

    def new_guid(start: int) -> int:
        guids.add(guid := next(each for each in itertools.count(start) if each not in guids))
        return guid

    for index, (device, number) in enumerate(_end_ports(devices)):
        if device.kind == SWITCH:
            device.guid = device.guid or new_guid(_SWITCH_GUID + index)
        device.guids[number] = device.guids.get(number) or (
            device.guid if device.kind == SWITCH else new_guid(_GUID_BASE + device.lids[number]))
    for device in devices:
        device.guid = device.guid or min(device.guids.values())
        device.system_guid = device.system_guid or device.guid
        if not device.vendor:
            device.vendor, device.model = _VENDOR, device.model or _MODEL
