#!/usr/bin/env bash
# usage: sysroot.sh [-k RELEASE] x86_64|i386|aarch64|arm|armel|riscv64 PACKAGE...
#
# Unpacks Debian packages and all that they depend on, and prints the folder's name. It suits a
# compiler's --sysroot and guest.sh's -r. No maintainer script is run.
# The folder is kept in $UNSPOOL_VM_CACHE (build/vm by default) and shared, so don't change it.
set -euo pipefail
# shellcheck source=tests/vm/debian.bash
source "$(dirname "$0")/debian.bash"

unpack() {
	local archive link
	mkdir -p archives/partial
	private_apt apt-get -o "Dir::Cache::archives=$PWD/archives" install --yes --download-only \
		--no-install-recommends "$@"
	for archive in archives/*.deb; do
		dpkg-deb --extract "$archive" .
	done
	rm -r archives
	for link in bin lib sbin; do
		[[ -e $link || ! -d usr/$link ]] || ln -s "usr/$link" "$link"
	done
	# An absolute link would lead a cross linker to the host's library.
	find . -lname '/*' | while read -r link; do
		ln -sfn "$(realpath -ms --relative-to="${link%/*}" ".$(readlink "$link")")" "$link"
	done
}

release=''
[[ ${1:-} != -k ]] || { release=$2 && shift 2; }
(($# >= 2)) || die "usage: sysroot.sh [-k RELEASE] MACHINE PACKAGE..."
select_architecture "$1"
[[ -z $release ]] || select_release "$release"
shift
sysroot=$CACHE/sysroot-$(printf '%s\n' "$@" | sort -u | sha256sum | cut -c -12)
cached "$sysroot" unpack "$@"
echo "$sysroot"
