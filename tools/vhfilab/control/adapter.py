# SPDX-License-Identifier: GPL-2.0-only
"""One adapter of a guest: its device in QEMU or its server, and its files in sysfs and debugfs."""

import time
from typing import Any, Mapping, NamedTuple

from ..errors import LabError, Timeout
from ..words import adapter_name
from . import qmp, request
from .node import Node
from .process import POLL_SECONDS, Process
from .qmp import DEVICES
from .session import output_of

# QP0 and QP1 carry management packets.
LAST_MANAGEMENT_QPN = 1
_UNPLUG_SECONDS = 120


class Adapter(NamedTuple):
    """Users and udev rename it in the guest, so no path here has its name."""

    node: Node
    unit: int = 0

    @property
    def name(self) -> str:
        return adapter_name(self.node.name, self.unit)

    @property
    def id(self) -> str:
        return f"vhfi{self.unit or ''}"

    @property
    def pci_address(self) -> str:
        """Each adapter has a root port of its own, and the guest has no other bridge."""
        return f"0000:{self.unit + 1:02x}:00.0"

    @property
    def sysfs(self) -> str:
        """A pattern for the guest's shell."""
        return f"/sys/bus/pci/drivers/vhfi/{self.pci_address}/infiniband/*"

    @property
    def enter_debugfs(self) -> str:
        """A script that changes to its directory, or else exits with 1."""
        return ("for at in /sys/kernel/debug/vhfi/* ''; do read -r pci <$at/pci || exit 1; "
                f"[ $pci != {self.pci_address} ] || break; done; cd $at")

    @property
    def server(self) -> Process:
        """The process that serves it by vfio-user, if it is attached that way."""
        name = f"{self.node.name}.{self.id}"
        return Process(self.node.log.parent, name, f"{name}.log", f"server of {self.name}")

    @property
    def has_server(self) -> bool:
        return self.server.pid_file.exists()

    @property
    def control_socket(self) -> str:
        return self.node.socket_name(f"{self.id}.control")

    def name_in_guest(self) -> str:
        return output_of(self.node, "sh", "-ec", f'cd {self.sysfs}; echo "${{PWD##*/}}"').strip()

    def get(self, name: str, timeout: float = qmp.ANSWER_SECONDS) -> Any:
        if self.has_server:
            text = request.ask(self.server, f"get {name}", self.control_socket, timeout)
            return dict(true=True, false=False).get(text, text)
        return qmp.ask(self.node, "qom-get", timeout, path=f"{DEVICES}/{self.id}", property=name)

    def set(self, name: str, value: object) -> None:
        if self.has_server:
            request.ask(self.server, f"set {name} {value}", self.control_socket)
        else:
            qmp.ask(self.node, "qom-set", path=f"{DEVICES}/{self.id}", property=name, value=value)

    def is_present(self) -> bool:
        if self.has_server and not self.server.pid():
            return False
        return qmp.has_device(self.node, self.id)

    def unplug(self, timeout: float = _UNPLUG_SECONDS) -> None:
        """Ask the guest to give it up, and return once it is gone."""
        if self.has_server:
            raise LabError("QEMU 11.1 aborts when it unplugs a vfio-user device")
        deadline = time.monotonic() + timeout
        qmp.ask(self.node, "device_del", id=self.id)
        while self.is_present():
            if time.monotonic() > deadline:
                raise Timeout(f"{self.name} did not release its adapter within {timeout:.0f} s")
            time.sleep(POLL_SECONDS)

    def plug(self, properties: Mapping[str, object]) -> None:
        """Hot-plug it as machine.device() describes it. Do not wait for its probe."""
        qmp.ask(self.node, "device_add", **properties)
