# SPDX-License-Identifier: GPL-2.0-only
"""Putting a lab's guests in the place of a topology's adapters."""

import itertools
import re

from ..errors import UsageError
from ..words import plain
from . import topology
from .topology import ADAPTER, BadLine, Device, Port


def place(devices: list[Device], nodes: list[list[Device]]) -> list[Device]:
    """Put the guests in the place of the file's first adapters, and return the other devices."""
    _check_guids(devices)
    # A SHARP switch has an adapter built in, which is no place for a guest.
    adapters = sorted((device for device in devices if device.kind == ADAPTER and device.cables),
                      key=lambda device: "aggregation node" in device.description.lower())
    if not adapters:
        raise UsageError("it has no adapter with a cable")
    wanted = sum(map(len, nodes))
    replaced = set()
    # A file may say which is which, as a lab's own dump does.
    named = {plain(name): adapter for adapter in reversed(adapters)
             for name in (adapter.description, adapter.id)}
    for guest in itertools.chain(*nodes):
        adapter = named.get(plain(guest.description)) or named.get(guest.id)
        if adapter and adapter not in replaced:
            _replace(Port(adapter, min(adapter.cables)), guest)
            replaced.add(adapter)
            adapters.remove(adapter)
    for guests in nodes:
        ports: list[Port] = []
        for guest in (each for each in guests if not each.cables):
            if not ports and not adapters:
                raise UsageError(f"it has too few adapters with cables for {wanted}; "
                                 "lower --nodes or --adapters")
            if not ports:
                replaced.add(adapter := adapters.pop(0))
                ports = [Port(adapter, number) for number in sorted(adapter.cables)]
            _replace(ports.pop(0), guest)
    for adapter in replaced:
        # What is left of an adapter with more ports stays, as a device without a guest.
        adapter.guid = adapter.guids[min(adapter.cables)] if adapter.cables else 0
    others = [device for device in devices if device.cables or device not in replaced]
    for device in others:
        if re.fullmatch("node[0-9]+(/[0-9])?", plain(device.id)):
            device.id = f"{device.id} (line {device.line})"
    return others


def _replace(port: Port, guest: Device) -> None:
    adapter, number = port
    guest.line, guest.former_names = adapter.line, [adapter.id, adapter.description]
    guest.guids[1] = adapter.guids.pop(number) or (adapter.guid if adapter.ports == 1 else 0)
    guest.lids[1] = adapter.lids.pop(number, 0)
    topology.connect(Port(guest, 1), adapter.cables.pop(number))


def _check_guids(devices: list[Device]) -> None:
    owners: dict[int, Device] = {}
    for device in devices:
        ports = list(filter(None, device.guids.values()))
        if len(set(ports)) < len(ports):
            raise BadLine(device.line, f'two ports of "{device.id}" have one GUID')
        for guid in filter(None, [device.guid, *ports]):
            if (owner := owners.setdefault(guid, device)) is not device:
                raise BadLine(device.line, f'"{device.id}" has the GUID {guid:#x}, and so has '
                                           f'"{owner.id}" on line {owner.line}')
