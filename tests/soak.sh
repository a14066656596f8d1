#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# soak.sh [MINUTES]: mixed traffic with faults in a lab of its own, by default for 30 minutes.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../tools/build/lib.sh"
# shellcheck source=tools/check/tally.sh
. "$top/tools/check/tally.sh"

minutes=${1-30}
[[ $# -le 1 && $minutes =~ ^[0-9]+(\.[0-9]+)?$ ]] || die "usage: tests/soak.sh [MINUTES]"

"$scripts/packages.sh" test
cd "$top"
VHFI_SOAK_MINUTES=$minutes tally /usr/bin/python3 -m pytest -s tests/system/robustness/soak.py
report_tally
