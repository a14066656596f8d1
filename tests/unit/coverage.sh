#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Prints the share of the lines in qemu-model/core and qemu-model/link that the
# unit tests run: a row for each file, then one for its directory. Fails if a
# test does.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../../tools/build/lib.sh"

use_root check "$top"
work=$(mktemp -d "$cache/work/coverage.XXXXXX")
trap 'rm -rf "$work"' EXIT
# Some of the tests have threads.
"${in_root[@]}" make -s -j "$(nproc)" -C "$top/tests/unit" O="$work" CC=gcc CFLAGS=-O0 \
	SANITIZE='--coverage -fprofile-update=atomic' check >&2

for part in qemu-model/core qemu-model/link; do
	"${in_root[@]}" gcov --no-output --source-prefix "$top" "$work/$part"/*.o |
		awk -F "[':% ]+" -v part="$part" '
		function row(name, run, lines) {
			printf "%-32s %5.1f%% %5d of %d lines\n", name, 100 * run / lines, run, lines
		}
		$1 == "File" { file = index($2, part "/") == 1 ? $2 : "" }
		$1 == "Lines" && file {
			run = int($3 * $5 / 100 + 0.5)
			row(file, run, $5)
			all_run += run
			all_lines += $5
			file = ""
		}
		END { row(part, all_run, all_lines) }'
done
