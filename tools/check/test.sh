#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# The unit tests on the host, then the system tests in real guests.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/check/tally.sh
. "$top/tools/check/tally.sh"

"$scripts/packages.sh" test
cd "$top"
work=$(mktemp -d "$cache/work/unit.XXXXXX")
trap 'rm -rf "$work"' EXIT
tally make -s -j "$(nproc)" -C tests/unit O="$work" check
make -s all >/dev/null
tally /usr/bin/python3 -m pytest
report_tally
