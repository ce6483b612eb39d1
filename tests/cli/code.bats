#!/usr/bin/env bats
# Rules read from instructions, against the CFI that the compiler wrote for them.

load ../helpers

# agree FILE named|stripped STRIDE: under 1% of the places differ, and under 2% get no rule.
agree() {
	local same different unknown
	read -r same _ different _ unknown _ < <("${UNSPOOL%/*}/tests/tools/code_against_cfi" "$@" | tail -n 1)
	((same > 1000 && different * 100 < same && unknown * 50 < same)) ||
		fail "$same same, $different different, $unknown unknown"
}

@test "aarch64 code reads as its CFI says, with and without symbols" {
	require_program aarch64-linux-gnu-gcc
	TEST_CC=aarch64-linux-gnu-gcc compile program threads.c -static -mbranch-protection=standard
	agree program named 23
	agree program stripped 23
}

@test "x86-64 code reads as its CFI says, with and without symbols" {
	compile program threads.c -static
	agree program named 23
	agree program stripped 23
}

@test "i386 code reads as its CFI says, with symbols" {
	require_program i686-linux-gnu-gcc
	TEST_CC=i686-linux-gnu-gcc compile program threads.c -static
	agree program named 23
}
