#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# soak.sh [MINUTES]: mixed traffic with faults in a lab of its own, by default for 30 minutes.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../tools/build/lib.sh"
# shellcheck source=tools/check/tally.sh
. "$top/tools/check/tally.sh"

[[ $# == 0 || ($# == 1 && $1 =~ ^[0-9]+(\.[0-9]+)?$) ]] || die "usage: tests/soak.sh [MINUTES]"

"$scripts/packages.sh" test
cd "$top"
VHFI_SOAK_MINUTES=${1-} tally /usr/bin/python3 -m pytest -s -m release \
	tests/system/robustness/test_soak.py
report_tally
