# SPDX-License-Identifier: GPL-2.0
"""A device that halts or cannot be used, and event handlers that call back into the driver."""

import errno
import re

import pytest

from harness.host import DEBUGFS
from harness.lab import KERNEL, wait_until
from harness.load import assert_traffic_works
from harness.outage import (DRIVER, FUNCTION, kill_shell, pci_address, restart_shells,
                            restore_parameters)
from harness.verbs import MIB
from harness.verbs_shell import refused
from harness.wire import Packet
from harness.work import read, send, write
from vhfilab.cli import arguments, main
from vhfilab.lab import machine, startup

# Bits of the PCI command register
HALTS = {"bus_master": (4, "device has halted"), "memory_space": (2, "device has gone")}


@pytest.mark.parametrize("halt", ["bus_master", pytest.param("memory_space",
                                                             marks=pytest.mark.slow)])
def test_halted_device_fails_its_qps_until_a_reset(lab, rig, halt, one_cpu):
    bit, message = HALTS[halt]
    a, b = rig.tid_pair()
    host, address = a.host, pci_address(a.host.node)
    a.receive()
    b.fault("drop")
    a.post(read(MIB))
    try:
        host.node.run("setpci", "-s", address, f"COMMAND=0:{bit}")
        works = a.prepare(send(), write(), receives=False)
        a.queue(*works)
        a.flushes()
        a.next_receive("WR_FLUSH_ERR")
        assert sorted(host.events(3)) == [("DEVICE_FATAL", 0), ("PORT_ERR", 0), ("QP_FATAL", a.qpn)]
        assert host.port_state == "DOWN"
        assert message in host.kernel_log()
        assert "halted or was removed" in lab.vhfi("explain").stdout
        a.modify("RESET")
        with refused():
            a.modify("INIT", port_num=1, pkey_index=0, qp_access_flags=0)
        a.destroy()
    finally:
        host.node.run("setpci", "-s", address, f"COMMAND={bit}:{bit}")
        host.put(f"{FUNCTION}/reset", 1)
    rig.clear_faults()
    for each in rig.hosts:
        wait_until(lambda: each.port_state == "ACTIVE", f"{each}'s port")
        wait_until(lambda: ("PORT_ACTIVE", 0) in each.events(), f"{each}'s event")
    assert_traffic_works(rig)


@pytest.mark.slow
def test_reset_that_does_not_reach_the_device_replays_nothing(rig, one_cpu):
    restore_parameters(rig)
    assert_traffic_works(rig)
    host, address = rig.node1, pci_address(rig.node1.node)
    bit, message = HALTS["memory_space"]
    try:
        host.node.run("setpci", "-s", address, f"COMMAND=0:{bit}")
        wait_until(lambda: message in host.kernel_log(), "the watchdog")
        host.zero_counters()
        host.put(f"{FUNCTION}/reset", 1)
        assert host.counter("rx_headers") == 0
    finally:
        host.node.run("setpci", "-s", address, f"COMMAND={bit}:{bit}")
        host.put(f"{FUNCTION}/reset", 1)
    restart_shells(rig)
    assert_traffic_works(rig)


@pytest.mark.slow
def test_removal_flushes_a_program_and_does_not_wait_for_it(rig):
    restore_parameters(rig)
    a, b = rig.mute_pair()
    host, address = a.host, pci_address(a.host.node)
    a.receive()
    a.post(write(), read(MIB))
    try:
        host.node.sh(f"echo {address} >{DRIVER}/unbind")
        a.flushes()
        a.next_receive("WR_FLUSH_ERR")
        # The QP's own event went unread, so it was destroyed with the QP.
        assert host.events(1) == [("DEVICE_FATAL", 0)]
        with refused(errno.EIO):
            a.post(write())
    finally:
        kill_shell(host, then=f"echo {address} >{DRIVER}/bind")
    restart_shells(rig)
    assert_traffic_works(rig)


def rc_qps(node):
    lines = (line.split() for line in node.run("cat", f"{DEBUGFS}/qps").stdout.splitlines())
    return [qp for words in lines if (qp := dict(zip(words[::2], words[1::2])))["type"] == "RC"]


def test_ipoib_outlives_a_bad_packet_on_its_connection(pair):
    """Its handler for the last-WQE event posts to the QP that has just failed."""
    victim, peer = pair.nodes
    ping = ["ping", "-c", 1, "-w", 60, f"{victim.name}-ib"]
    try:
        for node in pair.nodes:
            node.run("vhfi-ipoib", "connected")
        peer.run(*ping)
        receiver, = (qp for qp in rc_qps(victim) if qp["state"] == "RTS" and qp["r_msn"] != "0")
        peer.qom_set("inject", Packet.make(
            "SEND_LAST", slid=int(receiver["dlid"]), qp=int(receiver["qpn"], 0),
            dlid=int(victim.run("cat", f"{FUNCTION}/infiniband/vhfi_0/ports/1/lid").stdout, 0),
            psn=int(receiver["r_psn"], 0)).encode().hex())
        wait_until(lambda: not any(qp["qpn"] == receiver["qpn"] and qp["state"] == "RTS"
                                   for qp in rc_qps(victim)), "the connection to end")
        assert re.search(f"kind drop cause opcode_order .* qpn {receiver['qpn']} ",
                         victim.run("cat", f"{DEBUGFS}/record").stdout)
        peer.run(*ping)
    finally:
        for node in pair.nodes:
            node.run("vhfi-ipoib", "datagram")


@pytest.mark.slow
def test_adapter_whose_dma_is_bounced_is_refused(spare_lab, monkeypatch):
    """The command has no option for a kernel argument, so this runs it in the test's process."""
    monkeypatch.setattr(machine, "_KERNEL_ARGUMENTS", [*machine._KERNEL_ARGUMENTS, "swiotlb=force"])
    monkeypatch.setattr(startup, "_await_port", lambda *_: None)
    monkeypatch.setenv("VHFI_LAB", str(spare_lab.directory))
    assert not main._dispatch(arguments.parse(["up", "--nodes", "1", "--kernel", KERNEL]))
    assert "DMA is bounced" in spare_lab.node1.run("dmesg").stdout
    assert not spare_lab.node1.run("rdma", "link").stdout
