# SPDX-License-Identifier: GPL-2.0-only
"""count_lines.py DIR: sums the JSON of gcov on standard input, for the C files below DIR.

A line has run if any of the reports says so. Each file's row ends with the lines that have not.
"""

import json
import sys
from collections import defaultdict
from pathlib import PurePath


def row(name: PurePath, ran: list[bool]) -> str:
    return f"{str(name):<52} {100 * sum(ran) / len(ran):5.1f}% {sum(ran):5} of {len(ran)} lines"


def main(top: str) -> None:
    files: dict[PurePath, dict[int, bool]] = defaultdict(lambda: defaultdict(bool))
    for report in map(json.loads, sys.stdin):
        for file in report["files"]:
            _, below_top, rest = file["file"].rpartition(f"/{top}/")
            if below_top and rest.endswith(".c"):
                for line in file["lines"]:
                    files[PurePath(top, rest)][line["line_number"]] |= line["count"] > 0

    for directory in sorted({path.parent for path in files}):
        ran: list[bool] = []
        for path in sorted(path for path in files if path.parent == directory):
            missed = sorted(number for number, run in files[path].items() if not run)
            print(row(path, list(files[path].values())), *(["; not", *missed] if missed else []))
            ran += files[path].values()
        print(row(directory, ran))


if __name__ == "__main__":
    main(sys.argv[1])
