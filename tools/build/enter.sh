#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# enter.sh ROOT COMMAND...: run COMMAND in a root of root.sh, where it sees the working
# directory. A program that is compiled in debian12 or debian13 runs in those guests.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/lib.sh"

(($# >= 2)) || die "usage: enter.sh debian12|debian13 COMMAND..."
here=$(pwd -P)
case $here/ in
/usr/local/* | /usr/src/*) ;;
// | /usr/* | /etc/*) die "the root has a '$here' of its own; run this in another directory" ;;
esac
use_root "$1" "$here"
exec "${in_root[@]}" -- "${@:2}"
