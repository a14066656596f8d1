# SPDX-License-Identifier: GPL-2.0
"""Each kind of object runs out where docs/hardware.md says."""

import errno

import pytest

from harness.host import Host
from harness.lab import KERNEL_TROUBLE
from harness.limits import LIMITS

KINDS = ["pd", "ah", "mr", "cq", "srq", "qp"]
# The kernel's own clients, and the verbs shell, have a few of each.
OTHERS_AT_MOST = 8


@pytest.mark.slow
def test_one_object_too_many_is_refused(spare_lab, guest_programs):
    """The objects are never freed, since some kinds take an RCU grace period each."""
    spare_lab.vhfi("up", "--nodes", 1, "--memory", "4G", "--share", guest_programs, timeout=None)
    host = Host(spare_lab.node1)
    host.begin()
    host.put("/proc/sys/vm/max_map_count", 1 << 20)
    for kind in KINDS:
        limit = LIMITS[f"max_{kind}"]
        count, error = host.numbers("exhaust", kind, host.cq, limit + 1)
        assert error == errno.ENOMEM and limit - OTHERS_AT_MOST <= count <= limit, (kind, count)
    log = host.kernel_log()
    assert not KERNEL_TROUBLE.search(log), log
    spare_lab.vhfi("down")
