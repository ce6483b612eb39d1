#!/usr/bin/env bats

load ../helpers

@test "explain reads the return addresses that unwind reports, and says why it stopped" {
	local dump=$TESTDATA/signal/dump.spool stacks=$BATS_TEST_TMPDIR/stacks index pc
	"$UNSPOOL" unwind "$dump" --binaries "$TESTDATA/binaries" -f jsonl --no-inline >"$stacks"
	index=$(query "$stacks" 'map(any(.frames[]; .method == "signal")) | index(true)')
	run -0 "$UNSPOOL" explain "$dump" --binaries "$TESTDATA/binaries" --sample "$index"
	for pc in $(query "$stacks" ".[$index].frames[] | select(.method | IN(\"cfi\", \"signal\")).pc"); do
		assert_contains "$output" "] = $pc"
	done
	assert_contains "$output" "rule:   cfi: cfa = rsp+"
	assert_contains "$output" "rule:   signal: cfa = rsp+40"
	assert_contains "${lines[-1]}" "stop: root"
}

@test "explain names a missing module" {
	run -0 "$UNSPOOL" explain "$TESTDATA/snapshot" --sample 0
	assert_contains "$output" "frame 1:"
	run -0 "$UNSPOOL" explain "$TESTDATA/core/gcore.zst" --symfs "$BATS_TEST_TMPDIR"
	assert_contains "$output" "which was not found"
	assert_contains "${lines[-1]}" "stop: module_missing"
}

@test "explain refuses a sample that isn't there" {
	run -1 "$UNSPOOL" explain "$TESTDATA/chain/dump.spool" --sample 999999
	assert_contains "$output" "has no sample 999999"
	run -2 "$UNSPOOL" explain "$TESTDATA/chain/dump.spool" --sample -1
}
