#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# layers.sh driver|model DIR: fail if a file includes or uses one of a higher
# layer, or if files form a cycle. DIR is a copy of the checkout in which each
# C file of that part has its object beside it.

set -euo pipefail
export LC_ALL=C

# A layer is a pattern for the paths below root, and the highest comes first.
# Any file may include the shared headers, so those may include only each other.
case ${1-} in
driver)
	root=drivers/infiniband/hw/vhfi
	folders=("$root" trace)
	layers='^main[.]c$ ^verbs/ ^engine/ ^(rc|uc|ud)/ ^wq/ ^tid/ ^qp/ ^(port|diag)/ ^trace/ ^dev/'
	shared='^[^/]*[.]h$|/types[.]h$'
	;;
model)
	root=qemu-model
	folders=("$root")
	layers='^[^/]*$|^vfio-user/ ^(core|switch)/ ^program/ ^link/'
	shared='^$'
	;;
*)
	echo "usage: layers.sh driver|model DIR" >&2
	exit 2
	;;
esac
cd "$2"
mapfile -t files < <(find "${folders[@]}" -name '*.[ch]' ! -name '*.mod.c' | sort)

# Prints "FILE includes HEADER" for our own headers, searching as the compiler does.
includes() {
	local file name folder

	awk -F '["<>]' '/^[ \t]*#[ \t]*include/ { print FILENAME, $2 }' "${files[@]}" |
		while read -r file name; do
			for folder in "${file%/*}" "${folders[@]}"; do
				[[ -f $folder/$name ]] || continue
				echo "$file includes $(realpath --relative-to=. "$folder/$name")"
				break
			done
		done
}

# Prints "FILE uses FILE SYMBOL" for each function or variable that another file defines.
uses() {
	printf '%s\n' "${files[@]}" | sed -n 's/\.c$/.o/p' | xargs nm -APg | awk '
		{ sub(/[.]o:$/, ".c", $1) }
		$3 == "U" { user[NR] = $1; symbol[NR] = $2; next }
		{ definer[$2] = $1 }
		END {
			for (i in user)
				if (symbol[i] in definer)
					print user[i], "uses", definer[symbol[i]], symbol[i]
		}' | sort
}

# Reads the files, one a line, and then what includes() and uses() print.
check_direction() {
	awk -v layers="$layers" -v shared="$shared" '
		function fail(text) { print text; failed = 1 }
		BEGIN { count = split(layers, pattern, " ") }
		NF == 1 {
			for (i = count; i > 0 && $1 !~ pattern[i]; i--)
				continue
			depth[$1] = $1 ~ shared ? count + 1 : i
			if (!depth[$1])
				fail($1 ": in no layer; add it to tools/check/layers.sh")
			next
		}
		depth[$3] && depth[$3] < depth[$1] {
			fail($1 ": " $2 " " ($4 ? $4 " of " : "") $3 ", which is in a higher layer")
		}
		END { exit failed }'
}

check_cycles() {
	awk 'NF > 1 { print $1, $3 }' | tsort 2>&1 >/dev/null |
		sed 's/^tsort: -: input contains a loop:/these files form a cycle:/; s/^tsort: /  /'
}

graph=$(printf '%s\n' "${files[@]}" && includes && uses)
graph=${graph//"$root/"/}
status=0
check_direction <<<"$graph" || status=1
check_cycles <<<"$graph" || status=1
exit "$status"
