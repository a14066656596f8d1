# SPDX-License-Identifier: GPL-2.0-only
"""Reads a capture with stock tshark and the Wireshark dissector."""

import subprocess

from harness.lab import TOP

DISSECTOR = TOP / "tools" / "wireshark" / "vhfi.lua"
# tshark 4.0 prints a flag as a number, and 4.4 as a word.
FLAGS = {"False": "0", "True": "1"}


def dissect(path, *fields):
    """For each packet, a dictionary of those fields that it has."""
    def lines(*options):
        return subprocess.run(["tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", path,
                               *options], capture_output=True, text=True,
                              check=True).stdout.splitlines()

    # tshark 4.4 fills the field _ws.col.Info before the dissector has run.
    infos = lines("-o", "gui.column.format:Info,%i")
    table = lines("-T", "fields", *(f"-evhfi.{field}" for field in fields), "-e_ws.lua.error")
    rows = []
    for info, line in zip(infos, table, strict=True):
        *values, error = line.split("\t")
        assert not error
        rows.append({"info": info, **{field: int(FLAGS.get(value, value), 0)
                                      for field, value in zip(fields, values) if value}})
    return rows
