#!/usr/bin/env bash
# deb.sh VERSION OUTDIR: builds the Debian packages from the install targets. `make deb` runs it.
set -euo pipefail
umask 022

version=$1
out=$(realpath "$2")
stage=$out/deb
architecture=$(dpkg --print-architecture)
libdir=/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
# These, libdw and libarchive are loaded when they are needed.
optional='Recommends: libunwind8, libc++abi1-19 | libc++abi1'

# fill PACKAGE TARGET: leaves the package's files in $stage/PACKAGE.
fill() {
	"${MAKE:-make}" -s "$2" DESTDIR="$stage/$1" PREFIX=/usr LIBDIR="$libdir"
	mkdir "$stage/$1/DEBIAN"
	find "$stage/$1" -path '*/man/*' -type f -exec gzip -9n {} +
}

# strip_and_list_needs FILE: prints the packages of the libraries that FILE is linked to.
strip_and_list_needs() {
	strip --strip-unneeded "$stage/$1"
	(cd "$stage" && dpkg-shlibdeps -O --warnings=0 "$1") | sed 's/^shlibs:Depends=//'
}

# seal PACKAGE SECTION SUMMARY FIELD...
seal() {
	local root=$stage/$1
	printf '%s\n' "Package: $1" "Version: $version" "Architecture: $architecture" \
		"Maintainer: The unspool project" "Section: $2" "Priority: optional" \
		"Installed-Size: $(du -sk --apparent-size "$root" | cut -f1)" "${@:4}" \
		"Description: $3" \
		" unspool records registers and stack bytes on a device, and turns them into" \
		" whole, named call stacks later, on any machine." >"$root/DEBIAN/control"
	dpkg-deb --root-owner-group -Zgzip --build "$root" "$out/${1}_${version}_$architecture.deb"
}

rm -rf "$stage"
mkdir -p "$stage/debian"
# dpkg-shlibdeps runs only in a source package.
echo 'Source: unspool' >"$stage/debian/control"

fill unspool-record install-recorder
needs=$(strip_and_list_needs unspool-record/usr/bin/unspool-record)
seal unspool-record devel "stack recorder for offline unwinding" "Depends: $needs" "Suggests: unspool"

fill unspool install-tool
needs=$(strip_and_list_needs unspool/usr/bin/unspool)
seal unspool devel "offline stack unwinder" "Depends: $needs, libdw1, libarchive13" "$optional" \
	"Suggests: unspool-record, libdebuginfod1"

fill libunspool1 install-shared
needs=$(strip_and_list_needs "libunspool1$libdir/libunspool.so.1.${version%.*}")
echo "libunspool 1 libunspool1 (>= $version)" >"$stage/libunspool1/DEBIAN/shlibs"
echo 'activate-noawait ldconfig' >"$stage/libunspool1/DEBIAN/triggers"
seal libunspool1 libs "offline stack unwinding library" "Depends: $needs, libdw1, libarchive13" "$optional" \
	"Suggests: libdebuginfod1"

fill libunspool-dev install-development
strip --strip-debug --enable-deterministic-archives "$stage/libunspool-dev$libdir/libunspool.a"
needs="libunspool1 (= $version), libcapstone-dev, libelf-dev, liblzma-dev"
needs+=", libzstd-dev, zlib1g-dev, libdeflate-dev, libxxhash-dev"
seal libunspool-dev libdevel "offline stack unwinding library (development files)" "Depends: $needs"

rm -rf "$stage"
