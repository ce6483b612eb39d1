#!/usr/bin/env bats

load ../helpers
load programs

@test "every BPF program loads and runs on this machine, whichever compiler built it" {
	require_root
	ulimit -c 0
	compile probed "$ROOT/tests/live/programs/probed.c" -fno-optimize-sibling-calls
	copy_recorders "${RECORD%/*}" by
	PATH=$PWD:$PATH record_with_each by
	# The two for kprobes, which not every kernel has, are left to the guests.
	assert_every_kind 2
}
