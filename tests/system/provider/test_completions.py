# SPDX-License-Identifier: GPL-2.0
"""What the provider does to a CQ's entries."""

import pytest

from harness.work import write

pytestmark = pytest.mark.provider


@pytest.mark.parametrize("end", ["reset", "destroy"])
def test_a_qp_takes_only_its_own_completions_with_it(rig, end):
    (leaving, _), (staying, _) = rig.pair(), rig.pair()
    for qp in leaving, staying:
        qp.modify("ERR")
    for qp in leaving, staying, leaving, leaving, staying, leaving:
        qp.post(write(0))
    if end == "reset":
        leaving.modify("RESET")
    else:
        leaving.destroy()
    staying.flushes()
    assert not staying.host.unclaimed()
