# SPDX-License-Identifier: GPL-2.0-only
# shellcheck shell=bash disable=SC2154
#
# Where Debian's packages come from. Source it after lib.sh.

declare -A suites=([debian12]=bookworm [debian13]=trixie)
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

[[ ${VHFI_MIRROR-} =~ ^[[:space:]]*(([a-zA-Z+]+):(/[^[:space:]]+))?[[:space:]]*$ ]] ||
	die "VHFI_MIRROR must be the URL of a Debian mirror, and is ${VHFI_MIRROR@Q}"
users_mirror=${BASH_REMATCH[1]:+${BASH_REMATCH[2],,}:${BASH_REMATCH[3]}}

# chosen_mirrors: the mirrors that the user or the host's apt names, as lines "URI SUITE".
chosen_mirrors() {
	if [[ $users_mirror ]]; then
		echo "$users_mirror stable"
		return
	fi
	# shellcheck disable=SC2016
	apt-get indextargets --format '$(REPO_URI) $(CODENAME)' \
		'Origin: Debian' 'Created-By: Packages' 'Component: main'
}

# as_sources TYPE SUITE: turn such lines into apt's, for SUITE and its updates.
as_sources() {
	sed -En "s#^(\S+) [a-z]+(-updates|-security)?\$#$1 [signed-by=$keyring] \1 $2\2 main#p" | sort -u
}

# debian_sources TYPE DISTRO: deb or deb-src lines for apt. If no mirror is chosen, they
# name the one that mmdebstrap gave the build root.
debian_sources() {
	local mirrors

	mirrors=$(chosen_mirrors)
	[[ $mirrors ]] || mirrors=$(sed -En 's/^deb +(\[.*\] +)?(\S+) +(\S+).*/\2 \3/p' \
		"$("$scripts/root.sh" debian13)/etc/apt/sources.list")
	as_sources "$1" "${suites[$2]}" <<<"$mirrors"
}

# private_apt DIR TYPE DISTRO [backports]: from now on apt keeps its state in DIR and reads
# only Debian's sources, which needs no root and leaves the host's apt as it is.
private_apt() {
	local suite=${suites[$3]}

	mkdir -p "$1"/{lists/partial,cache,none}
	debian_sources "$2" "$3" >"$1/sources.list"
	[[ -z ${4-} ]] || sed -i "/ $suite main\$/{p;s// $suite-$4 main/}" "$1/sources.list"
	touch "$1/status"
	cat >"$1/apt.conf" <<-END
		Dir::Etc::SourceList "$1/sources.list";
		Dir::Etc::SourceParts "$1/none";
		Dir::Etc::Preferences "$1/none/preferences";
		Dir::Etc::PreferencesParts "$1/none";
		Dir::State::Lists "$1/lists";
		Dir::State::status "$1/status";
		Dir::Cache "$1/cache";
		APT::Architecture "amd64";
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
		Acquire::Retries "3";
		#clear APT::Architectures;
		#clear APT::Default-Release;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
	END
	apt_options=(-c "$1/apt.conf" ${4:+-t "$suite-$4"})
	apt-get "${apt_options[@]}" --error-on=any update
}

# bootstrap DISTRO [OPTION...]: write a new system to standard output, as a tar archive.
bootstrap() {
	local suite=${suites[$1]} mirrors sources

	mirrors=$(chosen_mirrors)
	# The new system cannot see a local mirror, so apt must copy from it.
	mapfile -t sources < <(as_sources deb "$suite" <<<"${mirrors//file:/copy:}")
	mmdebstrap --architectures=amd64 --format=tar --aptopt='Acquire::Retries "3"' \
		--keyring="$keyring" \
		--dpkgopt='path-exclude=/usr/share/doc/*' \
		--dpkgopt='path-include=/usr/share/doc/*/copyright' \
		--dpkgopt='path-exclude=/usr/share/info/*' \
		--dpkgopt='path-exclude=/usr/share/locale/*' \
		--dpkgopt='path-exclude=/usr/share/man/*' \
		"${@:2}" "$suite" - "${sources[@]}"
}
