# SPDX-License-Identifier: GPL-2.0-only
"""Which provider a program gets, and a short set of tests for the stock one in Debian 13."""

import re

import pytest

from harness import conformance
from harness.lab import assert_one_line
from harness.stock import counters, growth

pytestmark = pytest.mark.provider


def has_timestamps(node, *launcher):
    """Only vhfi's provider has them."""
    result = node.run(*launcher, "ibv_devinfo", "-v")
    return "completion timestamp_mask:" in result.stdout, result.stderr


@pytest.mark.parametrize("value, ours", [
    ("", True), ("vhfi", True), ("stock", False), (" Stock\r", False)])
def test_the_environment_chooses(lab, value, ours):
    assert has_timestamps(lab.node1, "env", "-i", f"VHFI_PROVIDER={value}") == (ours, "")


def test_another_value_is_named_and_ignored(lab):
    assert has_timestamps(lab.node1, "env", "VHFI_PROVIDER=stocks") == (
        True, "vhfi: ignoring VHFI_PROVIDER=stocks, which is not vhfi or stock\n")


@pytest.mark.slow
@pytest.mark.parametrize("version", ["", "2"], ids=["hfi1", "later"])
def test_an_adapter_without_this_abi_goes_to_the_stock_provider(lab, version):
    hide = (f"printf '{version}' >/run/abi; "
            "mount --bind /run/abi /sys/class/infiniband/vhfi_0/provider_abi; exec \"$@\"")
    assert has_timestamps(lab.node1, "unshare", "-m", "sh", "-ec", hide, "sh") == (False, "")


@pytest.mark.parametrize("options, phrase", [(["--distro", "debian12"], "--distro debian13"),
                                             (["--root", "/"], "--root")])
def test_ours_is_refused_where_it_is_not_built(spare_lab, options, phrase):
    result = spare_lab.vhfi("up", "--provider", "VHFI ", *options, check=False)
    result.stderr = result.stderr.splitlines(keepends=True)[-1]
    assert_one_line(result, "--provider vhfi", phrase)


@pytest.mark.slow
def test_stock_pingpong_uses_the_extended_verbs(lab):
    before = counters(lab.node2)
    output = lab.vhfi("perftest", "--", "ibv_rc_pingpong", "--new_send", "--ts", "--chk",
                      "-n", 100, "-s", 20000).stdout
    assert "100 iters" in output and "invalid data" not in output
    assert re.search(r"^Min receive completion clock cycles = [1-9]", output, re.M)
    assert growth(lab.node2, before)["rx_copied_bytes"] == 100 * 20000


@pytest.mark.slow
def test_a_lab_with_the_stock_provider(spare_lab, guest_programs):
    spare_lab.vhfi("up", "--provider", "stock", "--share", guest_programs, timeout=None)
    assert has_timestamps(spare_lab.node1) == (False, "")
    output = spare_lab.vhfi("perftest", "--", "ib_read_bw", "-n", 5, "-F").stdout
    assert re.search(r"^ 65536 +5 ", output, re.M)
    rows = [row for row in conformance.ROWS if not row.startswith("overrun.")][1::3]
    assert conformance.run(spare_lab, rows, "-d", "vhfi_0") == dict.fromkeys(rows)
    assert [counters(node)["doorbells"] for node in spare_lab.nodes] == [0, 0]
