#!/usr/bin/env bats
# From the last commit to the tarball, to the Debian packages, to stacks, away from the checkout.

load ../helpers
load ../installed

setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	run_make "$ROOT" dist BUILD="$PWD/dist"
	mkdir source
	tar -xf dist/*.tar.gz -C source --strip-components=1
	run_make source -j"$(nproc)" deb BUILD=build CFLAGS=-O0
	run_make source install BUILD=build DESTDIR="$PWD/installed" PREFIX=/usr
	cp -a installed uninstalled
	run_make source uninstall DESTDIR="$PWD/uninstalled" PREFIX=/usr
	mv source/build/*.deb .
	rm -r source
	for package in *.deb; do
		dpkg-deb -x "$package" "${package%%_*}"
		dpkg-deb -x "$package" all
	done
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

file_names() {
	find "$1" ! -type d -printf '%f\n' | sed 's/\.gz$//' | sort
}

@test "the tarball is the same each time" {
	(umask 077 && TZ=Asia/Tokyo run_make "$ROOT" dist BUILD="$PWD/again")
	cmp dist/*.tar.gz again/*.tar.gz
}

@test "the packages hold what install does, and uninstall leaves nothing" {
	assert_equal "$(file_names all)" "$(file_names installed)"
	assert_equal "$(file_names uninstalled)" ""
}

@test "the recorder and the offline tool each depend only on their own libraries" {
	local recorder tool
	recorder=$(dpkg-deb -f unspool-record_*.deb Depends)
	tool=$(dpkg-deb -f unspool_*.deb Depends)
	[[ $recorder == *libbpf* && ! $recorder =~ unspool|capstone|libunwind ]]
	[[ $tool == *libcapstone* && ! $tool =~ unspool|libbpf ]]
	assert_contains "$(dpkg-deb -f libunspool1_*.deb Depends)" "libdw1, libarchive13"
}

@test "the packaged programs record and unwind" {
	require_root
	compile chain chain.c
	env -i unspool-record/usr/bin/unspool-record --embed full -o chain.spool -- ./chain
	rm chain
	unspool/usr/bin/unspool unwind chain.spool -f jsonl >chain.jsonl
	assert_program chain.jsonl chain.c
}

@test "the packaged library runs the packaged manual's example" {
	local libdir
	libdir=$(echo "$PWD"/all/usr/lib/*-linux-*)
	zcat all/usr/share/man/man3/libunspool.3.gz | extract_examples
	compile backtrace backtrace.c -Iall/usr/include -L"$libdir" -lunspool
	assert_own_stack "$(LD_LIBRARY_PATH=$libdir ./backtrace)"
}
