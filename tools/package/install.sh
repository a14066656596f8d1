#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only
#
# Installs vhfi into $DESTDIR$PREFIX, in place of any earlier installation.
# Its links are relative, so the prefix can be moved.

# shellcheck source=tools/build/lib.sh
. "$(dirname "$0")/../build/lib.sh"
# shellcheck source=tools/build/kbuild.sh
. "$scripts/kbuild.sh"
# shellcheck source=tools/package/layout.sh
. "$top/tools/package/layout.sh"

# qemu-model is here as the source of the two programs that come built.
contents=(VERSION LICENSE README.md docs examples provider qemu-model tools "${module_inputs[@]}")
# The build root's packages that are linked into those programs, or that the firmware is from.
borrowed=(libc6-dev libgcc-14-dev libglib2.0-dev libpcre2-dev libsysprof-capture-4-dev zlib1g-dev
	seabios qemu-system-data)

# After `make`, `sudo make install` should find QEMU in the user's own cache.
product() {
	if ((EUID == 0)) && [[ ${SUDO_UID-} == "$(stat -c %u "$top")" ]]; then
		runuser -u "$SUDO_USER" -- "$scripts/$1.sh" "${@:2}"
	else
		"$scripts/$1.sh" "${@:2}"
	fi
}

install_tree() {
	mkdir -p "$tree" "$programs"
	ln -sr "$programs" "$tree/prebuilt"
	sources "$top" "${contents[@]}" | grep -Ezv '^tools/(check|package)/|/__pycache__/' |
		tar -c -C "$top" --null -T - --mode=u+w,go=u-w | tar -x -C "$tree" --no-same-owner
	# The system's Python has argcomplete, which the first one in a user's PATH may lack.
	sed -i '1c #!/usr/bin/python3' "$tree/tools/vhfi"
	# Compile now: users cannot write here, so Python would compile at every start.
	python3 -m compileall -q -s "${DESTDIR-}" -p / "$tree/tools/vhfilab"
	install "$qemu/qemu-system-x86_64" "$switch/vhfi-switch" "$programs"
	install -Dm644 -t "$programs/firmware" "$qemu"/firmware/*
	mkdir -p "$(dirname "$command")" "$(dirname "$package")"
	ln -sr "$tree/tools/vhfilab" "$package"
	ln -sr "$tree/tools/vhfi" "$command"
}

install_manual_and_completion() {
	mkdir -p "$(dirname "$manual")" "$(dirname "$completion")"
	PYTHONPATH=$top/tools python3 -B "$top/tools/package/manual.py" >"$manual"
	register-python-argcomplete --no-defaults vhfi >"$completion"
}

# shellcheck disable=SC2016  # dpkg-query expands these
install_notices() {
	local version package source

	version=$(changelog_version <"$qemu_source/debian/changelog")
	mkdir -p "$notices"
	ln -sr "$tree/docs" "$notices/manual"
	install -m644 "$top/debian/copyright" "$notices/copyright"
	install -m644 "$qemu_source/debian/copyright" "$notices/qemu-copyright"
	sed "1,2d; s/@VERSION@/$version/" "$top/tools/package/qemu-source.in" >"$notices/qemu-source"
	for package in "${borrowed[@]}"; do
		source=$(ask_dpkg "$build_root/var/lib/dpkg" '${source:Package}' "$package")
		install -Dm644 "$build_root/usr/share/doc/$package/copyright" "$notices/licences/$source"
	done
	cp -r "$build_root/usr/share/common-licenses" "$notices"
	{
		echo "qemu (= $version)"
		ask_dpkg "$build_root/var/lib/dpkg" '${source:Package} (= ${source:Version})' "${borrowed[@]}"
	} | sort -u >"$notices/built-using"
}

check_destination
"$scripts/packages.sh" install
qemu=$(product qemu)
qemu_source=$(product qemu-base)/source
switch=$(product switch)
build_root=$(product root debian13)

rm -rf -- "${installed[@]}"
install_tree
install_manual_and_completion
install_notices
say "installed $command"
