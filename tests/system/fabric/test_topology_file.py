# SPDX-License-Identifier: GPL-2.0-only
"""Topology files and the options that go with them. Nothing here boots."""

import re

import pytest

from harness.lab import TOP, assert_one_line
from vhfilab.errors import LabError, UsageError
from vhfilab.lab import fabric, options

SHORT = """\
Switch 8 "left"
[1] "one"[1]
[2] "two"[2]
[7] "right"[7] w=4
[8] "right"[8]

Switch 8 "right"
[1] "three"[1]
[2] "two"[1]
[7] "left"[7]

Hca 1 "one"
[1] "left"[1]
Hca 2 "two"
Hca 2 "three"
"""
DUMP = """\
#
# Topology file: generated on Fri Jan  1 04:26:22 2027
#
Chassis 1 (guid 0xa0)

vendid=0x2c9
devid=0xd2f0
sysimgguid=0xa0		# Chassis 1
switchguid=0xa1(a1)	# Line 1 Chip 1
Switch	81 "S-00000000000000a1"		# "MF0;rack "7":MQM8700/U1" enhanced port 0 lid 9 lmc 0
[1][ext 4]	"H-00000000000000b0"[1](b1) 		# "cn01 HCA-1" lid 5 2xHDR
[80]	"H-00000000000000c0"[2](c2) 		# "cn02 HCA-1" lid 6 2xHDR
[81]	"R-00000000000000d0"[1](d1) 		# "router" lid 6 4xHDR

Non-Chassis Nodes

vendid=0x2c9
devid=0x101b
sysimgguid=0xb0
caguid=0xb0
Ca	1 "H-00000000000000b0"		# "cn01 HCA-1"
[1](b1) 	"S-00000000000000a1"[1][ext 4]		# lid 5 lmc 0 "MF0;rack "7"" lid 9 2xHDR

vendid=0x2c9
devid=0x101b
sysimgguid=0xc0
caguid=0xc0
Ca	2 "H-00000000000000c0"		# "cn02 HCA-1"
[2](c2) 	"S-00000000000000a1"[80]		# lid 6 lmc 0 "MF0" lid 9 2xHDR

rtguid=0xd0
Rt	1 "R-00000000000000d0"		# "router"
[1](d1) 	"S-00000000000000a1"[81]		# lid 6 lmc 0 "MF0" lid 9 4xHDR
"""


@pytest.fixture
def load(tmp_path):
    def load(text, *words):
        (tmp_path / "net").write_bytes(text if isinstance(text, bytes) else text.encode())
        return fabric.of(options.parse(["--topology", str(tmp_path / "net"), *map(str, words)]))
    return load


def cables(built):
    return {frozenset(built.port_name(end).lower() for end in cable) for cable in built.cables()}


def pairs(text):
    return {frozenset(pair.split("=")) for pair in text.split()}


SHORT_CABLES = pairs("left/1=node1 right/2=node2 left/2=two/2 right/1=three/1 "
                     "left/7=right/7 left/8=right/8")


@pytest.mark.parametrize("change", [
    str, str.upper, str.lower, lambda text: text.replace("\n", "\r\n"),
    lambda text: text.replace("\n", "\r"), lambda text: "\ufeff" + text.rstrip(),
    lambda text: text.replace("\n", "\t# a \"note\"\n\n  "),
    lambda text: text.replace(" ", "\t").replace('"[', '" [ '),
    lambda text: text.replace('"right"[', '"Right"[')])
def test_short_form_as_users_save_it(load, change):
    assert cables(load(change(SHORT))) == SHORT_CABLES


def test_ports_of_one_adapter_become_the_adapters_of_one_node(load):
    assert cables(load(SHORT.replace('Hca 1 "one"', 'Hca 1 "one" # "node2 vhfi_1"'),
                       "--adapters", 2)) >= pairs(
        "right/2=node1 left/2=node1/1 right/1=node2 left/1=node2/1")


def test_file_may_place_the_guests(load):
    text = SHORT.replace("three", "node1").replace('1 "one"', '1 "one" # "Aggregation Node"')
    built = load(text)
    assert cables(built) >= pairs("right/1=node1 right/2=node2 left/1=one/1")
    assert load(SHORT).find_port("ONE").device.id == "node1"


@pytest.mark.parametrize("change", [str, lambda text: text.replace("\n", "\r\n")])
def test_dump_keeps_its_guids_lids_and_descriptions(load, change):
    assert load(change(DUMP), "--nodes", 1).wiring().splitlines() == [
        'node a1 2 81 2c9 d2f0 a0 MF0;rack "7":MQM8700/U1', "address a1 0 a1 9",
        "node c0 1 2 2c9 101b c0 cn02 HCA-1", "address c0 2 c2 6",
        # Its LID was that of another.
        "node d0 3 1 27668 10f0 d0 router", "address d0 1 d1 1",
        "socket a1 1 5 port1.sock", "cable a1 80 c0 2", "cable a1 81 d0 1"]


@pytest.mark.parametrize("name, port", [
    ('mf0;rack "7":mqm8700/u1/80', 80), ("S-00000000000000A1 / 81", 81), ("0xa1/1", 1)])
def test_port_by_any_name(load, name, port):
    found = load(DUMP).find_port(name)
    assert (found.device.guid, found.number) == (0xa1, port)


@pytest.mark.parametrize("name, cause", [
    ("left", "ports 1, 2, 7, 8"), ("left/3", "ports 1, 2, 7, 8"), ("middle/1", "'left/1'"),
    ("node1/1", "no adapter"), ("node3", "no node"), ("", "no node or port")])
def test_bad_port(load, name, cause):
    with pytest.raises(LabError, match=cause):
        load(SHORT).find_port(name)


@pytest.mark.parametrize("old, new, cause", [
    ('Switch 8 "left"', 'Swich 8 "left"', "line 1: .* is not like Switch"),
    ('Switch 8 "left"', "", "line 2: a port must follow"),
    ('8 "left"', '255 "left"', "line 1: 255 is not a number of ports"),
    ('8 "right"', '8 "LEFT"', "line 7: .* also the name on line 1"),
    ('[1] "one"[1]', "[1] one 1", r"line 2: .* is not like \[1\]"),
    ('[1] "one"', '[9] "one"', 'line 2: "left" has no port 9'),
    ('"one"[1]', '"one"[0]', 'line 2: "one" has no port 0'),
    ('"one"[1]', '"nine"[1]', 'line 2: no .* has the name "nine"'),
    ('"left"[7]', '"left"[6]', 'line 10: port 7 of "right" already has a cable'),
    ('"right"[8]', '"left"[8]', "line 5: a cable cannot lead back"),
    ("Hca 2", "caguid=0x7\nHca 2", 'line 17: "three" has the GUID 0x7, and so has "two"'),
    ('Hca 2 "two"', "include more", "line 14: ibsim's 'include' is not supported"),
    ("Hca 2", "Switch 2", "too few adapters"), (SHORT, "", "no adapter with a cable")])
def test_bad_file_is_refused_with_its_line(load, old, new, cause):
    with pytest.raises(UsageError, match=f"net': .*{cause}"):
        load(SHORT.replace(old, new))


def test_files_that_cannot_serve(load):
    with pytest.raises(UsageError, match="line 1: this is not UTF-8"):
        load(SHORT.encode("utf-16"))
    with pytest.raises(UsageError, match="line 8193: a fabric has at most 8192"):
        load("".join(f'Hca 1 "{number}"\n' for number in range(8193)))
    with pytest.raises(UsageError, match="line 11: this adapter becomes node2, and has no path"):
        load(re.sub(r"\[[78]\].*\n", "", SHORT), "--sm")


@pytest.mark.parametrize("text, rate", [
    ("1G", 10**9), ("1 gbps", 10**9), ("2.5Gb/s", 25 * 10**8), (" 100 Mbit ", 10**8),
    ("1000000000", 10**9)])
def test_link_rate(text, rate):
    assert options.parse(["--link-rate", text]).link_rate == rate


@pytest.mark.parametrize("words, cause", [
    (["--link-rate", "1GB/s"], "may mean bytes"), (["--link-rate", "99M"], "from 100M"),
    (["--link-rate", "fast"], "from 100M"), (["--adapters", 5], "from 1 to 4"),
    (["--topology", "/no/such"], "No such file"), (["--topology", TOP / "VERSION"], "line 1"),
    (["--fault", "node2/1:drop"], "no adapter 'node2/1'"),
    (["--capture-at", "node1"], "--capture")])
def test_bad_option_boots_nothing(spare_lab, words, cause):
    assert_one_line(spare_lab.vhfi("up", *words, check=False), cause)
    assert not spare_lab.directory.exists()
