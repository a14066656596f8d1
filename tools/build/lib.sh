# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2034
#
# Shared by the build scripts. Each makes one cached "product", and prints its path on
# standard output and its progress on standard error.

set -euo pipefail
shopt -s inherit_errexit nullglob
export LC_ALL=C PATH=/usr/sbin:/usr/bin:/sbin:/bin
# A caller's make must not steer the builds that run here.
unset MAKEFLAGS MFLAGS MAKELEVEL MAKEOVERRIDES KDIR O
umask 022

scripts=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
top=$(realpath "$scripts/../..")
default_series=6.12
private_prefix=/var/tmp/vhfi-cache.
make_ext4=(mke2fs -q -t ext4 -O '^has_journal,^metadata_csum')
export top default_series

say() {
	printf 'vhfi: %s\n' "$*" >&2
}

die() {
	say "$@"
	exit 1
}

# needs_link NAME: true if NAME is missing, or links to a private directory that is no longer ours.
# /var/tmp can be emptied, and another user can then take the name.
needs_link() {
	local target

	[[ -e $1 || -L $1 ]] || return 0
	target=$(readlink -- "$1") && [[ $target == "$private_prefix"* ]] &&
		[[ $(stat -c %u "$target" 2>/dev/null) != "$(stat -c %u -- "$1")" ]]
}

# Neither QEMU's build nor the kernel's works below a name with a space, colon or comma,
# and both resolve links. So such a cache is itself a link, to a private directory.
place_cache() {
	local named=${XDG_CACHE_HOME:-$HOME/.cache}/vhfi home fd

	home=$(realpath -m -- "${named%/*}")
	if [[ $home == *[[:space:]:,]* ]]; then
		mkdir -p "$home" 2>/dev/null && exec {fd}<"$home" && flock "$fd" || return
		if needs_link "$named"; then
			[[ -w $home ]] && ln -sfT "$(mktemp -d "${private_prefix}XXXXXX")" "$named" || return
			say "builds cannot run in '$home', so '$named' leads to $(readlink "$named")"
		fi
		exec {fd}<&-
	fi
	cache=$(realpath -m -- "$named")
	[[ $cache != *[[:space:]:,]* ]] ||
		die "cannot build in '$cache': set XDG_CACHE_HOME to a path without spaces, colons or commas"
	[[ -d $cache/logs && -d $cache/locks && -d $cache/work ]] ||
		mkdir -p "$cache"/{logs,locks,work} 2>/dev/null
}

place_cache ||
	die "cannot create '${XDG_CACHE_HOME:-$HOME/.cache}/vhfi': set XDG_CACHE_HOME to a writable directory"

# key WORD...: a short digest of the words.
key() {
	printf '%s\0' "$@" | sha256sum | cut -c1-16
}

# sources DIR PATH...: the files under those of the paths that exist in DIR.
sources() (
	cd "$1"
	shift
	for path; do
		[[ ! -e $path ]] || find "$path" -type f ! -name '.*' ! -name '*~' -print0
	done | sort -z
)

# digest DIR PATH...: a key for the names and contents of those files.
digest() {
	key "$(sources "$@" | (cd "$1" && xargs -0r sha256sum))"
}

# mirror FROM TO: give TO the files of FROM, and remove those that an earlier
# call gave it. Equal files keep their times and objects stay, so that a build
# in TO is incremental.
mirror() {
	local file list=$2/.mirrored

	mkdir -p "$2"
	touch "$list"
	while IFS= read -rd '' file; do
		[[ -f $1/$file ]] || rm -f "$2/$file"
	done <"$list"
	sources "$1" . >"$list"
	while IFS= read -rd '' file; do
		cmp -s "$1/$file" "$2/$file" || install -Dm644 "$1/$file" "$2/$file"
	done <"$list"
}

# snapshot TO PATH...: copy those paths of the checkout, so that a product
# is named for what was compiled even if somebody saves a file meanwhile.
snapshot() {
	local to=$1

	shift
	rm -rf "$to"
	mkdir -p "$to"
	sources "$top" "$@" | tar -cC "$top" --null -T - --mode=u+w --hard-dereference |
		tar -xmC "$to" --no-same-owner
}

# lock NAME: take that lock, and hold it until the script ends.
lock() {
	local fd

	exec {fd}>"$cache/locks/$1"
	flock -n "$fd" && return
	say "waiting for another build of $1"
	flock "$fd"
}

# heartbeat LOG: print LOG's last line every half minute, until standard input closes.
heartbeat() {
	local start=$SECONDS

	until read -rt 30 || (($? <= 128)); do
		say "  $((SECONDS - start)) s: $(tail -n 1 "$1" | cut -c1-70)"
	done
}

# step NAME MESSAGE COMMAND...: run COMMAND with its output in the log NAME.
step() {
	local log=$cache/logs/$1.log message=$2 status beat

	shift 2
	say "$message"
	exec {beat}> >(heartbeat "$log" >/dev/null)
	# Testing the status directly would switch errexit off inside COMMAND.
	set +e
	(
		set -e
		"$@"
	) </dev/null >"$log" 2>&1 {beat}>&-
	status=$?
	set -e
	exec {beat}>&-
	((status)) || return 0
	tail -n 40 "$log" >&2
	# These are the errors of bwrap, and of mmdebstrap and apt.
	! grep -Eq '^(bwrap|E): ' "$log" || say "the host may be the cause; 'vhfi doctor' checks it"
	die "failed while $message; the whole log is $log"
}

# finish_if_built PRODUCT: print it and end the script, if it exists.
finish_if_built() {
	[[ -e $1 ]] || return 0
	touch -c "$1"
	echo "$1"
	exit 0
}

# finish_if_prebuilt NAME: an installed tree comes with a directory of products. QEMU and the
# switch are in its top, ".". A bundle has others too, each named SCRIPT-ARGUMENT.
finish_if_prebuilt() {
	[[ -e $top/prebuilt/$1 ]] || return 0
	realpath "$top/prebuilt/$1"
	exit 0
}

# scratch NAME: an empty directory in the cache. Hold the lock NAME.
scratch() {
	rm -rf "$cache/work/$1"
	mkdir "$cache/work/$1"
	echo "$cache/work/$1"
}

# publish FILE PRODUCT: rename FILE into place atomically, print PRODUCT and end the script.
publish() {
	mkdir -p "$(dirname "$2")"
	mv -T "$1" "$2"
	finish_if_built "$2"
}

# prune DIR: keep the products that were used last.
prune() {
	[[ -d $1 ]] || return 0
	find "$1" -mindepth 1 -maxdepth 1 -printf '%T@ %p\n' | sort -rn |
		tail -n +9 | cut -d' ' -f2- | xargs -rd '\n' rm -rf
}

# kernel_tree KERNEL: the tree that KERNEL names, or nothing for one of Debian's.
kernel_tree() {
	case $1 in
	'' | "$default_series" | 6.1 | latest) ;;
	debug) "$scripts/debug-kernel.sh" ;;
	*)
		[[ -f $1/Makefile && -f $1/.config ]] ||
			die "'$1' is not a configured kernel tree or a kernel's headers"
		[[ $(realpath -- "$1") != *[[:space:]:]* ]] ||
			die "the kernel cannot build in '$1': its path has a space or a colon"
		realpath -- "$1"
		;;
	esac
}

# use_root ROOT [DIR...]: from now on "${in_root[@]}" COMMAND runs COMMAND in that root of
# root.sh. Of the host's files it sees only the cache and each DIR, under their own names.
use_root() {
	local root dir

	# Callers that test a status have switched errexit off.
	root=$("$scripts/root.sh" "$1") || exit
	in_root=(bwrap --die-with-parent --ro-bind "$root/usr" /usr --ro-bind "$root/etc" /etc
		--symlink usr/bin /bin --symlink usr/sbin /sbin --symlink usr/lib /lib
		--symlink usr/lib64 /lib64 --dev /dev --proc /proc
		--tmpfs /tmp --tmpfs /usr/local --tmpfs /usr/src
		--clearenv --setenv PATH "$PATH" --setenv LC_ALL C --setenv HOME /tmp)
	for dir in "$cache" "${@:2}"; do
		in_root+=(--bind "$dir" "$dir")
	done
}
