# shellcheck shell=bash
# Fetches Debian packages of any architecture from the machine's apt sources. It needs no
# privileges, and leaves the machine's own package lists alone.

VM_CACHE=$(realpath -m "${UNSPOOL_VM_CACHE:-${BASH_SOURCE[0]%/*}/../../build/vm}")
SOURCES=()

die() {
	echo "${0##*/}: $*" >&2
	exit 125
}

# select_architecture MACHINE: sets ARCHITECTURE to Debian's name for it, and CACHE to its folder.
select_architecture() {
	case $1 in
	x86_64) ARCHITECTURE=amd64 ;;
	aarch64 | aarch64-*) ARCHITECTURE=arm64 ;;
	arm) ARCHITECTURE=armhf ;;
	armel | i386 | riscv64) ARCHITECTURE=$1 ;;
	*) die "unknown machine '$1'; use x86_64, i386, aarch64, arm, armel or riscv64" ;;
	esac
	CACHE=$VM_CACHE/$ARCHITECTURE
	# No earlier release has it.
	[[ $ARCHITECTURE != riscv64 ]] || select_release trixie
}

# select_release CODENAME: packages come from that release, at the mirror that the machine uses.
select_release() {
	local mirror keyring=/usr/share/keyrings/debian-archive-keyring.gpg
	# shellcheck disable=SC2016
	mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' |
		awk -v own="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
			'$2 == own && !found++ { print $1 }')
	[[ -n $mirror ]] || die "apt has no source for this machine's own release of Debian"
	CACHE=$VM_CACHE/$ARCHITECTURE-$1
	mkdir -p "$CACHE/sources"
	echo "deb [signed-by=$keyring] $mirror $1 main" >"$CACHE/sources/release.list"
	SOURCES=(-o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$CACHE/sources")
}

# private_apt apt-get|apt-cache ARGUMENT...: as on a machine where nothing is installed.
private_apt() {
	"$1" -qq -o "APT::Architecture=$ARCHITECTURE" -o "APT::Architectures=$ARCHITECTURE" \
		-o "Dir::State=$CACHE/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$CACHE/apt" \
		-o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3 -o Debug::NoLocking=true \
		"${SOURCES[@]}" "${@:2}"
}

# cached FOLDER COMMAND...: unless FOLDER exists, runs COMMAND in an empty folder, with fresh
# package lists, and renames that to FOLDER. Others who want the same architecture wait.
cached() {
	[[ ! -d $1 ]] || return 0
	mkdir -p "$CACHE/apt/lists/partial" "$CACHE/apt/archives/partial"
	(
		flock 9
		[[ ! -d $1 ]] || exit 0
		rm -rf "$CACHE/partial"
		mkdir "$CACHE/partial"
		cd "$CACHE/partial" || exit
		private_apt apt-get update
		"${@:2}"
		mv "$CACHE/partial" "$1"
	) 9>"$CACHE/lock" >&2
}
