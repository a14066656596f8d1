#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# lint.sh [CHECK...]: run the static checks, by default all of them.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/build/kbuild.sh
. "$scripts/kbuild.sh"
# shellcheck source=tools/build/model.sh
. "$scripts/model.sh"

checks=(kernel_style qemu_style sparse layers kernels qemus host_c provider flake8 mypy shellcheck luacheck)
# Files are found by their kind, so that a new directory cannot escape the checks.
kernel_c='^(drivers|include|trace)/'
qemu_c='^(qemu-model|tests/(unit|fuzz))/'
# These compile only within the kernel, QEMU or rdma-core.
embedded_c="$kernel_c|^tests/guest/kernel/|^qemu-model/[^/]*$|^provider/"

# files PATTERN [EXCEPTION]: the checkout's files whose paths match.
files() {
	sources "$top" .ci [!.]* | grep -Ez "$1" | grep -Ezv "^build/|${2:-^$}"
}

# in_parallel COUNT COMMAND...: run it on the files that are its input, COUNT at a time.
in_parallel() {
	"${in_root[@]}" xargs -0 -P "$(nproc)" -n "$@"
}

check_kernel_style() {
	local checkpatch status=0

	# Lists that expand into both an enum and its names cannot obey the two ignored.
	checkpatch=("$("$scripts/checkpatch.sh")/checkpatch.pl" --no-tree --terse --no-summary
		--show-types --ignore 'COMPLEX_MACRO,MACRO_ARG_UNUSED' --file)
	files "$kernel_c.*\.[ch]$" '^trace/' | in_parallel 8 "${checkpatch[@]}" || status=1
	# Its macros expand into declarations, which checkpatch takes for statements.
	files '^trace/.*\.[ch]$' | in_parallel 8 "${checkpatch[@]}" \
		--ignore 'TRAILING_SEMICOLON,MULTISTATEMENT_MACRO_USE_DO_WHILE' || status=1
	# In user space an errno is positive, and there is no READ_ONCE().
	files '\.[ch]$' "$kernel_c|$qemu_c" |
		in_parallel 8 "${checkpatch[@]}" --ignore 'USE_NEGATIVE_ERRNO,VOLATILE' || status=1
	return "$status"
}

# QEMU prefers "or later" to our licence, and its checkpatch says so of every file.
check_qemu_style() {
	files "$qemu_c.*\.[ch]$" |
		in_parallel 8 perl "$("$scripts/qemu-base.sh")/source/scripts/checkpatch.pl" \
			--no-tree --terse --no-summary --quiet --file | sed '/Saw acceptable license/d'
}

# build_driver [VARIABLE=VALUE...]: the checks share one copy, so it is compiled once.
build_driver() {
	select_kernel ""
	[[ -d $work/driver ]] || snapshot "$work/driver" "${module_inputs[@]}"
	kbuild "$work/driver" -s W=1 "$@"
}

vfio_user_headers() {
	echo "$("$scripts/qemu-base.sh" backports)/source/subprojects/libvfio-user/include"
}

# Unoptimised objects keep every call that the source has.
build_model() {
	local qemu glib

	# The build makes headers that the device includes.
	"$scripts/qemu.sh" >/dev/null || return
	qemu=$("$scripts/qemu-base.sh")
	read -ra glib < <("${in_root[@]}" pkg-config --cflags glib-2.0)
	snapshot "$work/model" qemu-model
	files '^qemu-model/.*\.c$' | sed -z 's/\.c$//' |
		"${in_root[@]}" xargs -0 -P "$(nproc)" -I {} gcc -c -o "$work/model/{}.o" {}.c \
			-D_GNU_SOURCE -Iinclude -Iqemu-model -isystem "$(vfio_user_headers)" -I"$qemu/build" \
			-I"$qemu/source"/{.,include,host/include/x86_64,host/include/generic} "${glib[@]}"
}

check_sparse() {
	local status=0

	build_driver C=2 >"$work/sparse.log" 2>&1 || status=$?
	# What the kernel's own headers provoke is not ours to mend.
	if ((status)) || grep -Eq "^$work/driver/.*(warning|error):" "$work/sparse.log"; then
		sed "s|$work/driver/||g" "$work/sparse.log"
		return 1
	fi
}

check_layers() {
	local status=0

	build_driver && "${in_root[@]}" tools/check/layers.sh driver "$work/driver" || status=1
	build_model && "${in_root[@]}" tools/check/layers.sh model "$work/model" || status=1
	return "$status"
}

# The driver has been compiled against the default kernel already.
check_kernels() (
	for kernel in 6.1 latest; do
		select_kernel "$kernel" && use_kernel_root || exit
		snapshot "$work/$kernel" "${module_inputs[@]}"
		kbuild "$work/$kernel" -s W=1 KCFLAGS=-Werror || exit
	done
)

# The device has been built into the default QEMU already.
check_qemus() (
	tree=$("$scripts/qemu-base.sh" backports) && use_root debian13 || exit
	lock qemu-backports
	snapshot "$work/qemus" "${model_inputs[@]}"
	step qemu-backports "compiling the device against the backports' QEMU" \
		build_in_qemu "$work/qemus" "$tree" hw/vhfi/libvhfi-{glue,model}.a
)

check_host_c() {
	local glib

	read -ra glib < <("${in_root[@]}" pkg-config --cflags glib-2.0)
	files '\.c$' "$embedded_c" | in_parallel 1 gcc -O2 -S -o /dev/null -Wall -Wextra -Werror \
		-D_GNU_SOURCE= -Iinclude -Iqemu-model -Itests/guest -Itests/unit "${glib[@]}" \
		-isystem "$(vfio_user_headers)"
}

check_provider() (
	rdma_core=$("$scripts/rdma-core.sh") && use_root debian13 "$top" || exit
	"${in_root[@]}" make -s -C provider RDMA_CORE="$rdma_core" O="$work/provider" CFLAGS='-O2 -Werror'
)

check_flake8() {
	files '\.py$|^tools/vhfi$' | "${in_root[@]}" xargs -0 flake8
}

check_mypy() {
	files '^tools/(.*\.py|vhfi)$' | "${in_root[@]}" xargs -0 mypy --no-error-summary
}

check_shellcheck() {
	files '\.(ba)?sh$|^\.ci/run$|^debian/.*(pre|post)(inst|rm)$' | in_parallel 8 shellcheck -x ||
		return
	# DKMS sources its configuration, and reads the variables.
	files '\.dkms$' | "${in_root[@]}" xargs -0 shellcheck --shell=bash --exclude=SC2034
}

check_luacheck() {
	files '\.lua$' | "${in_root[@]}" xargs -0 luacheck --quiet --no-color --formatter=plain --max-line-length 100 \
		--read-globals base expert Field Proto ProtoExpert ProtoField register_postdissector --
}

for check; do
	[[ " ${checks[*]} " == *" $check "* ]] || die "no check '$check'; choose from ${checks[*]}"
done
(($#)) || set -- "${checks[@]}"

use_root check "$top"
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
