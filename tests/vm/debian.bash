# shellcheck shell=bash
# Fetches Debian packages of any architecture from the machine's apt sources. It needs no
# privileges, and leaves the machine's own package lists alone.

VM_CACHE=$(realpath -m "${UNSPOOL_VM_CACHE:-${BASH_SOURCE[0]%/*}/../../build/vm}")

die() {
	echo "${0##*/}: $*" >&2
	exit 125
}

# select_architecture MACHINE: sets ARCHITECTURE to Debian's name for it, and CACHE to its folder.
select_architecture() {
	case $1 in
	x86_64) ARCHITECTURE=amd64 ;;
	aarch64 | aarch64-no-pauth) ARCHITECTURE=arm64 ;;
	*) die "unknown machine '$1'; use x86_64, aarch64 or aarch64-no-pauth" ;;
	esac
	CACHE=$VM_CACHE/$ARCHITECTURE
}

# private_apt apt-get|apt-cache ARGUMENT...: as on a machine where nothing is installed.
private_apt() {
	"$1" -qq -o "APT::Architecture=$ARCHITECTURE" -o "APT::Architectures=$ARCHITECTURE" \
		-o "Dir::State=$CACHE/apt" -o Dir::State::status=/dev/null -o "Dir::Cache=$CACHE/apt" \
		-o "APT::Sandbox::User=$(id -un)" -o Acquire::Retries=3 -o Debug::NoLocking=true "${@:2}"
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
