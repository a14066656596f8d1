# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# The paths of an installation, and what its notices are made with. Source it after lib.sh.

[[ ${PREFIX-} == /* ]] || die "PREFIX must be an absolute path, and is '${PREFIX-}'"
root=${DESTDIR-}${PREFIX%/}

tree=$root/share/vhfi
programs=$root/lib/vhfi
notices=$root/share/doc/vhfi
command=$root/bin/vhfi
manual=$root/share/man/man1/vhfi.1
completion=$root/share/bash-completion/completions/vhfi
# Where the system's Python looks below the prefix, or else Debian's place.
package=$root/$(/usr/bin/python3 -I -c 'import site, sys
below = sys.argv[1] + "/lib/"
print(next((path for path in site.getsitepackages() + [site.getusersitepackages()]
            if path.startswith(below)), below + "python3/dist-packages")[len(below) - 4:])' \
	"${PREFIX%/}")/vhfilab
installed=("$command" "$manual" "$completion" "$package" "$notices" "$programs" "$tree")

# Refuses what would fail half-way, or would remove somebody's checkout.
check_destination() {
	local path

	[[ ! -e $tree || -L $tree/prebuilt ]] ||
		die "'$tree' is not an installation of vhfi; move it, or choose another PREFIX"
	for path in "${installed[@]}"; do
		until path=$(dirname -- "$path") && [[ -e $path ]]; do :; done
		[[ -d $path && -w $path ]] || die "cannot write in '$path'; use sudo, or another PREFIX"
	done
}

# changelog_version: the version of the Debian changelog that is its input.
changelog_version() {
	sed -En '1s/^\S+ \((\S+)\).*/\1/p'
}

# ask_dpkg DATABASE FORMAT [PACKAGE...]: a line for each package of another system.
ask_dpkg() {
	dpkg-query --admindir="$1" -Wf "$2\n" "${@:3}"
}
