# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# Lays out a kernel's modules in ./out. Source it after lib.sh, call use_root, and set release,
# from (the modules as they come) and to (their place in out/lib/modules).

early=(virtio_pci virtio_blk crc32c_generic ext4)
# Later kernels have these checksums without a module.
optional=(crc32c_generic crc32_generic crct10dif_generic crc64_rocksoft_generic)
kept=()

# Signatures and BTF take an emulated CPU long to load.
strip_module=(strip --strip-debug --remove-section=.BTF)

# keep MODULE: add it to the list "kept", after what it depends on.
keep() {
	local pattern=${1//[-_]/[-_]}.ko packed file needs

	! grep -q "/$pattern\$" "$from/modules.builtin" || return 0
	packed=$(find "$from" \( -name "$pattern" -o -name "$pattern.xz" \) -printf %P)
	[[ $packed || " ${optional[*]} " != *" $1 "* ]] || return 0
	[[ $packed ]] || die "Linux $release has no module $1"
	file=$to/${packed%.xz}
	[[ " ${kept[*]} " != *" $file "* ]] || return 0
	if [[ ! -e $file ]]; then
		mkdir -p "$(dirname "$file")"
		xz -dcf "$from/$packed" >"$file"
		"${in_root[@]}" "${strip_module[@]}" "$file"
	fi
	for needs in $("${in_root[@]}" modinfo -F depends "$file" | tr , ' '); do
		keep "$needs"
	done
	kept+=("$file")
}

keep_early() {
	local name index

	for name in "${early[@]}"; do
		keep "$name"
	done
	mkdir out/early
	for index in "${!kept[@]}"; do
		ln "${kept[index]}" "out/early/$((index + 10))-${kept[index]##*/}"
	done
}

make_modules_disk() {
	local mib

	read -r mib _ < <(du -sm out/lib/modules)
	tar -cf modules.tar --owner=0 --group=0 -C out/lib/modules .
	"${in_root[@]}" "${make_ext4[@]}" -d modules.tar out/modules.ext4 "$((2 * mib + 256))M"
	rm modules.tar
}
