#!/usr/bin/env bats
# The Makefile: what `make setup` asks apt for, and building again after sources have moved.

load ../helpers
load ../installed

# packages_for GOAL...: prints, one on a line, what `make setup GOAL...` installs where nothing is.
packages_for() {
	mkdir -p bare
	printf '#!/bin/sh\n' >bare/dpkg-query
	printf '#!/bin/sh\nexec "$@"\n' >bare/sudo
	printf '#!/bin/sh\nprintf "%%s\\n" "$@" >"%s/asked"\n' "$PWD" >bare/apt-get
	chmod +x bare/*
	rm -f asked
	PATH=$PWD/bare:$PATH run_make "$ROOT" "${@/#/--old-file=}" setup "$@" >/dev/null
	grep -v -e '^-' -e '^install$' asked
}

# Makes a project without sources in the current folder.
copy_makefiles() {
	cp -r "$ROOT"/{Makefile,.ci,.packaging} .
	mkdir -p formats tests/fuzz
	touch tests/{tests,measure,fuzz/fuzz}.mk
}

@test "setup installs what the goal needs, and QEMU only for guests" {
	require_program dpkg
	packages_for test >for-test
	grep -x bats for-test
	grep -x gdb-multiarch for-test
	run -1 grep -E 'qemu|cpio|clang-tidy|g\+\+-' for-test
	packages_for offline >for-offline
	grep -x libelf-dev for-offline
	run -1 grep -E 'clang|bpf|bats' for-offline
	packages_for test-vm | grep -x qemu-system-arm
	packages_for offline lint | grep -x clang-tidy
}

@test "setup alone installs every list but the benchmark's" {
	require_program dpkg
	packages_for >for-all
	assert_equal "$(cd "$ROOT/.packaging/needs" && for list in *.list; do
		grep -qxFf <(tail -n 1 "$list") "$OLDPWD/for-all" || echo "$list"
	done)" peers.list
}

@test "help lists the goals that the documents name" {
	run_make "$ROOT" help | cut -d' ' -f1 | sort >listed
	grep -ohE '`make [a-z][a-z-]*' "$ROOT"/README.md "$ROOT"/docs/*.md | cut -d' ' -f2 | sort -u >named
	grep -x test named
	assert_equal "$(comm -13 listed named)" ""
}

@test "an object follows its headers, however BUILD is spelled" {
	copy_makefiles
	echo 'int old;' >formats/one.h
	echo '#include "formats/one.h"' >formats/one.c
	run_make . BUILD="$PWD/build" "$PWD/build/objects/formats.a" </dev/null
	find . -type f -exec touch -d '1 minute ago' {} +
	echo 'int new;' >formats/one.h
	run_make . BUILD=build build/objects/formats.a </dev/null
	nm build/objects/formats.a | grep -w new
}

@test "an archive follows sources that are moved or deleted" {
	copy_makefiles
	members() {
		run_make . BUILD=build build/objects/formats.a </dev/null && ar t build/objects/formats.a | xargs
	}
	echo 'int one;' >formats/one.h
	echo '#include "formats/one.h"' >formats/one.c
	echo 'int two;' >formats/two.c
	assert_equal "$(members)" 'one.o two.o'
	mv formats/two.c formats/moved.c
	assert_equal "$(members)" 'moved.o one.o'
	rm formats/one.[ch]
	assert_equal "$(members)" moved.o
}
