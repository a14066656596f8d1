# SPDX-License-Identifier: GPL-2.0
"""Checks lockdep, the DMA API and kmemleak after the other tests. This unloads the driver."""

import re
from concurrent.futures import ThreadPoolExecutor

# kmemleak reports an object only if it is five seconds old and two scans find it unchanged.
SCAN = """
    sleep 5
    echo scan >/sys/kernel/debug/kmemleak
    echo scan >/sys/kernel/debug/kmemleak
    cat /sys/kernel/debug/kmemleak
"""
TAINT_BAD_PAGE, TAINT_DIE, TAINT_WARN = 1 << 5, 1 << 7, 1 << 9


def test_checks_stayed_on_and_found_nothing(lab):
    for node in lab.nodes:
        assert re.search(r"debug_locks: +1\n", node.run("cat", "/proc/lockdep_stats").stdout)
        dma = node.sh("cd /sys/kernel/debug/dma-api; cat disabled error_count").stdout
        assert dma.split() == ["N", "0"]
        taint = int(node.run("cat", "/proc/sys/kernel/tainted").stdout)
        assert not taint & (TAINT_BAD_PAGE | TAINT_DIE | TAINT_WARN)


def test_unloaded_driver_leaves_no_memory(lab):
    def leaks(node):
        node.run("rmmod", "vhfi")
        return node.sh(SCAN).stdout

    with ThreadPoolExecutor() as threads:
        assert not "".join(threads.map(leaks, lab.nodes))
