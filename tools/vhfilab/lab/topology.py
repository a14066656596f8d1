# SPDX-License-Identifier: GPL-2.0-only
"""Reading a topology: what ibnetdiscover prints, or the short form that ibsim reads."""

import re
from dataclasses import dataclass, field
from typing import NamedTuple

from ..errors import UsageError

MAX_DEVICES = 8192
MAX_PORTS = 254  # as in qemu-model/switch/portset.h
MAX_LID = 0xbfff
# NodeInfo's numbers
ADAPTER, SWITCH, ROUTER = 1, 2, 3

_KINDS = dict(ca=ADAPTER, hca=ADAPTER, switch=SWITCH, rt=ROUTER, router=ROUTER)
_GUID = r"(?:0x)?[0-9a-f]{1,16}"


def _port_pattern(name: str) -> str:
    """With --grouping, a chassis's own number for the port comes between its number and GUID."""
    return (rf"\[\s*(?P<{name}>[0-9]{{1,9}})\s*\](?:\s*\[\s*ext\s*[0-9]+\s*\])?"
            rf"(?:\s*\(\s*(?P<{name}_guid>{_GUID})\s*\))?")


_COMMENT = r"\s*(?:#\s*(?P<comment>.*))?"
_DEVICE = re.compile(rf'(?P<kind>{"|".join(_KINDS)})\s*(?P<ports>[0-9]{{1,9}})\s*"(?P<id>[^"]+)"'
                     + _COMMENT, re.I)
# ibsim takes a width and speeds after the far end, which mean nothing here.
_CABLE = re.compile(rf'{_port_pattern("near")}\s*"(?P<id>[^"]+)"\s*{_port_pattern("far")}'
                    rf"(?:\s*[a-z]+\s*=\s*\w+)*{_COMMENT}", re.I)
_SETTING = re.compile(rf"(?P<name>vendid|devid|sysimgguid|(?:switch|ca|rt)guid)\s*=\s*"
                      rf"(?P<value>{_GUID})(?:\s*\(\s*(?P<port_guid>{_GUID})\s*\))?{_COMMENT}",
                      re.I)
_SKIPPED = re.compile(r"(#.*|non-chassis nodes|chassis [0-9]+\b.*|hostname:.*)?", re.I)
_LID = re.compile(r"\blid\s+([0-9]{1,9})\s+lmc\b", re.I)


@dataclass(eq=False)
class Device:
    """A switch, an adapter or a router. Zero stands for a GUID or LID that is not given."""

    id: str
    kind: int
    ports: int
    description: str
    line: int = 0
    guid: int = 0
    system_guid: int = 0
    vendor: int = 0
    model: int = 0
    # The id and description of the adapter whose place a guest has taken
    former_names: list[str] = field(default_factory=list)
    # These go by port number. A switch has a GUID and a LID only at port 0.
    cables: dict[int, "Port"] = field(default_factory=dict, repr=False)
    guids: dict[int, int] = field(default_factory=dict)
    lids: dict[int, int] = field(default_factory=dict)


class Port(NamedTuple):
    device: Device
    number: int


def connect(a: Port, b: Port) -> None:
    a.device.cables[a.number] = b
    b.device.cables[b.number] = a


class BadLine(UsageError):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(f"line {line}: {problem}")


def parse(text: str) -> list[Device]:
    """Return the devices in the file's order."""
    devices: dict[str, Device] = {}
    cables: list[tuple[int, Device, re.Match[str]]] = []
    settings: dict[str, int] = {}
    device = None
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if match := _DEVICE.fullmatch(line):
            device = _device(number, match, settings)
            if earlier := devices.get(device.id.casefold()):
                raise BadLine(number, f'"{device.id}" is also the name on line {earlier.line}')
            if len(devices) == MAX_DEVICES:
                raise BadLine(number, f"a fabric has at most {MAX_DEVICES} switches and adapters")
            devices[device.id.casefold()], settings = device, {}
        elif match := _CABLE.fullmatch(line):
            if not device:
                raise BadLine(number, "a port must follow a Switch, Ca or Hca line")
            cables.append((number, device, match))
        elif match := _SETTING.fullmatch(line):
            name = re.sub("switch|ca|rt", "", match["name"].lower())
            settings.update({name: _hex(match["value"]), f"{name}_port": _hex(match["port_guid"])})
            device = None
        elif not _SKIPPED.fullmatch(line):
            raise BadLine(number, _describe_bad(line))
    for number, near, match in cables:
        _add_cable(number, near, match, devices)
    return list(devices.values())


def _hex(text: str | None) -> int:
    return int(text or "0", 16)


def _lid(comment: str) -> int:
    """A dump from before opensm's first sweep has LIDs that are no use."""
    match = _LID.search(comment)
    return int(match[1]) if match and int(match[1]) <= MAX_LID else 0


def _describe_bad(line: str) -> str:
    if "\0" in line:
        return "this is not UTF-8 text; save the file as that"
    if line.split()[0].lower() in ("include", "do"):
        return f"ibsim's {line.split()[0]!r} is not supported; put the whole fabric in one file"
    like = '[1] "leaf1"[5]' if line.startswith("[") else 'Switch 36 "leaf1" or Hca 1 "host1"'
    return f"{line[:60]!r} is not like {like}"


def _device(number: int, match: re.Match[str], settings: dict[str, int]) -> Device:
    if not 1 <= int(match["ports"]) <= MAX_PORTS:
        raise BadLine(number, f"{match['ports']} is not a number of ports from 1 to {MAX_PORTS}")
    described = re.fullmatch(r'"(.*)"(.*)', match["comment"] or "")
    device = Device(match["id"], _KINDS[match["kind"].lower()], int(match["ports"]),
                    described[1] if described else match["id"], number, settings.get("guid", 0),
                    settings.get("sysimgguid", 0), settings.get("vendid", 0) & 0xffffff,
                    settings.get("devid", 0) & 0xffff)
    if not device.guid and (named := re.fullmatch(r"[shr]-([0-9a-f]{16})", device.id, re.I)):
        device.guid = _hex(named[1])
    if device.kind == SWITCH:
        device.guids[0] = settings.get("guid_port", 0)
        device.lids[0] = _lid(described[2] if described else match["comment"] or "")
    return device


def _add_cable(number: int, device: Device, match: re.Match[str],
               devices: dict[str, Device]) -> None:
    """One of a cable's two lines is enough."""
    if match["id"].casefold() not in devices:
        raise BadLine(number, f'no Switch, Ca or Hca line has the name "{match["id"]}"')
    near = Port(device, int(match["near"]))
    far = Port(devices[match["id"].casefold()], int(match["far"]))
    if near == far:
        raise BadLine(number, "a cable cannot lead back to its own port")
    for (end, port), other, guid in (near, far, match["near_guid"]), (far, near, match["far_guid"]):
        if not 1 <= port <= end.ports:
            raise BadLine(number, f'"{end.id}" has no port {port}; line {end.line} gives it '
                                  f"{end.ports}")
        if (taken := end.cables.get(port, other)) != other:
            raise BadLine(number, f'port {port} of "{end.id}" already has a cable, to port '
                                  f'{taken.number} of "{taken.device.id}"')
        if end.kind != SWITCH:
            end.guids[port] = _hex(guid) or end.guids.get(port, 0)
    if device.kind != SWITCH:
        device.lids[near.number] = _lid((match["comment"] or "").partition('"')[0])
    connect(near, far)
