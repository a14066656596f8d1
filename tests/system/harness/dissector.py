# SPDX-License-Identifier: GPL-2.0-only
"""Reads a capture with stock tshark and the Wireshark dissector."""

import subprocess

from harness.lab import TOP

DISSECTOR = TOP / "tools" / "wireshark" / "vhfi.lua"


def dissect(path, *fields):
    """For each packet, a dictionary of those fields that it has."""
    columns = [*(f"vhfi.{field}" for field in fields), "_ws.col.Info", "_ws.lua.error"]
    result = subprocess.run(["tshark", "-n", "-X", f"lua_script:{DISSECTOR}", "-r", path,
                             "-T", "fields", *(f"-e{column}" for column in columns)],
                            capture_output=True, text=True, check=True)
    rows = []
    for line in result.stdout.splitlines():
        *values, info, error = line.split("\t")
        assert not error
        rows.append({"info": info, **{field: int(value, 0)
                                      for field, value in zip(fields, values) if value}})
    return rows
