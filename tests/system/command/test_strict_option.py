# SPDX-License-Identifier: GPL-2.0-only
"""`vhfi up --strict` reaches the driver."""

import pytest

from harness.host import PARAMETERS


@pytest.mark.slow
def test_strict_is_set_on_every_node_that_is_not_exempt(spare_lab):
    spare_lab.vhfi("up", "--param", "node2:strict=0", "--strict", timeout=None)
    values = [node.run("cat", f"{PARAMETERS}/strict").stdout for node in spare_lab.nodes]
    assert values == ["Y\n", "N\n"]
