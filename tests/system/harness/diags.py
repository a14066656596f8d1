# SPDX-License-Identifier: GPL-2.0-only
"""Runs infiniband-diags in a guest, and parses their output."""

import re

from harness.lab import wait_until

PORT = "/sys/class/infiniband/vhfi_0/ports/1"
SWITCH_GUID = "0x0276686669010000"
# The tools allow an answer 1 s, which guests on a busy host can miss.
MAD_TIMEOUT = ["-t", 20000]


def guid(node):
    return f"0x02766866690000{int(node.name.removeprefix('node')):02x}"


def lid(node, name="lid"):
    """Read the LID from the node's sysfs, since a subnet manager may have changed it."""
    return int(node.sh(f"echo $(<{PORT}/{name})").stdout, 0)


def ask(node, tool, *args):
    return node.run(tool, *MAD_TIMEOUT, *args).stdout


def fields(node, tool, *args):
    """Run a tool, and parse its lines of the form `Name:....value`."""
    return dict(re.findall(r"^\s*(\w[\w ]*):?\.\.+(.*)", ask(node, tool, *args), re.M))


def port_counters(node, *args):
    return {name: int(value, 0) for name, value in fields(node, "perfquery", *args).items()}


def switch_lid(node):
    return int(fields(node, "smpquery", "-D", "portinfo", "0,1", 0)["Lid"])


def routes(node, switch):
    """For each LID in the switch's table: the port, and the GUID that answers to it."""
    rows = re.findall(r"^(0x\w+) (\d+) : .* portguid (\w+)", ask(node, "ibroute", switch), re.M)
    return {int(number, 0): (int(port), owner) for number, port, owner in rows}


def known_to_sa(node):
    """The LID of each GUID in the subnet manager's records."""
    records = re.findall(r"\blid\.+(\d+).*?port_guid\.+(\w+)", ask(node, "saquery", "NR"), re.S)
    return {owner: int(number) for number, owner in records}


def await_ipoib(node, peer):
    """Wait for a ping reply. The peer's neighbour entry is flushed, so ARP must work too.

    Other entries stay, since a flush discards the packets that are waiting for ARP.
    """
    address = node.run("getent", "hosts", f"{peer.name}-ib").stdout.split()[0]
    script = f"ip neighbour flush to {address} dev ib0; ping -c 1 -W 1 {address}"
    wait_until(lambda: node.sh(script, check=False).returncode == 0, f"{node} to reach {peer}")


class PortEvents:
    """A node's asynchronous events from now on."""

    LOG = "/run/port-events"

    def __init__(self, node):
        self._node = node
        node.sh(f": >{self.LOG}")
        node.popen("sh", "-c", f"exec ibv_asyncwatch >{self.LOG}")
        self._await("async event FD")

    def _await(self, text):
        wait_until(lambda: text in self._node.run("cat", self.LOG).stdout, text)

    def expect(self, *names):
        for name in names:
            self._await(f"IBV_EVENT_{name} ")
