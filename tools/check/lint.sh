#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# lint.sh [CHECK...]: run the static checks, by default all of them.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/build/kbuild.sh
. "$scripts/kbuild.sh"

checks=(kernel_style qemu_style sparse host_c flake8 mypy shellcheck)

# each_c_file PATH... -- COMMAND...
each_c_file() {
	local paths=()

	while [[ $1 != -- ]]; do
		paths+=("$1")
		shift
	done
	sources "$top" "${paths[@]}" | grep -z '\.[ch]$' | xargs -0 -n 8 -P "$(nproc)" "${@:2}"
}

check_kernel_style() {
	local checkpatch status=0

	# Lists that expand into both an enum and its names cannot obey the two ignored.
	checkpatch=("$("$scripts/checkpatch.sh")/checkpatch.pl" --no-tree --terse --no-summary
		--show-types --ignore 'COMPLEX_MACRO,MACRO_ARG_UNUSED' --file)
	each_c_file drivers include trace -- "${checkpatch[@]}" || status=1
	# In user space an errno is positive.
	each_c_file tests/guest tools/guest -- "${checkpatch[@]}" --ignore USE_NEGATIVE_ERRNO ||
		status=1
	return "$status"
}

check_qemu_style() {
	each_c_file qemu-model tests/unit -- \
		perl "$("$scripts/qemu-base.sh")/source/scripts/checkpatch.pl" \
		--no-tree --terse --no-summary --quiet --file
}

check_sparse() {
	local status=0

	select_kernel ""
	snapshot "$work/driver" "${module_inputs[@]}"
	kbuild "$work/driver" -s W=1 C=1 >"$work/sparse.log" 2>&1 || status=$?
	# What the kernel's own headers provoke is not ours to mend.
	if ((status)) || grep -Eq "^$work/driver/.*(warning|error):" "$work/sparse.log"; then
		sed "s|$work/driver/||g" "$work/sparse.log"
		return 1
	fi
}

check_host_c() {
	sources "$top" qemu-model/{core,link,switch} tests/unit tests/guest tools/guest |
		grep -z '\.c$' | grep -zv '^tests/guest/kernel/' |
		xargs -0 -n 1 -P "$(nproc)" gcc -O2 -S -o /dev/null \
		-Wall -Wextra -Werror -D_GNU_SOURCE= -Iinclude -Iqemu-model -Itests/guest
}

check_flake8() {
	flake8 tools tools/vhfi tests examples
}

check_mypy() {
	mypy --no-error-summary tools/vhfi tools/vhfilab
}

check_shellcheck() {
	sources "$top" tools tests examples | grep -z '\.sh$' | xargs -0 shellcheck -x .ci/run
}

for check; do
	[[ " ${checks[*]} " == *" $check "* ]] || die "no check '$check'; choose from ${checks[*]}"
done
(($#)) || set -- "${checks[@]}"

"$scripts/packages.sh" test
cd "$top"
work=$(mktemp -d "$cache/work/lint.XXXXXX")
trap 'rm -rf "$work"' EXIT
failed=0
for check; do
	say "checking: $check"
	"check_$check" && continue
	say "FAILED: $check"
	failed=$((failed + 1))
done
echo "$(($# - failed)) passed, $failed failed"
((!failed))
