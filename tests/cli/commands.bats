#!/usr/bin/env bats
# Output formats, exit statuses and the search for modules.

load ../helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	dump=$TESTDATA/chain/dump.spool
	recorded_folder=tmp/unspool-testdata
}

unwind() {
	"$UNSPOOL" unwind --binaries "$TESTDATA/binaries" "$@"
}

@test "text is the default, and the summary stays out of it" {
	unwind "$dump" >default 2>summary
	unwind "$dump" -f text -o text
	cmp default text
	grep -Eq 'middle.*chain\.c:[0-9]+' text
	grep -q '%' summary
	run -1 grep -Fxf <(grep . summary) text
}

@test "jsonl has one object a sample, in time order" {
	unwind "$TESTDATA/threads/dump.spool" -f jsonl >stacks
	assert_equal "$(wc -l <stacks)" "$("$UNSPOOL" info "$TESTDATA/threads/dump.spool" --json | jq .samples)"
	assert_equal "$(query stacks 'map(.time_ns) | . == sort')" true
	assert_all stacks true '.event == "cpu" and .weight > 0 and all(..; . != null)'
}

@test "folded has each stack once, outermost first" {
	unwind "$dump" -f folded >stacks
	grep -Eq ';chain_main;outer;middle;inner [0-9]+$' stacks
	assert_equal "$(sed 's/ [0-9]*$//' stacks | sort | uniq -d)" ""
}

@test "--no-inline gives one frame for each real one" {
	unwind "$dump" -f jsonl --no-inline >stacks
	assert_stacks stacks inner "$MAIN;chain_main;outer;inner"
}

@test "--no-symbols keeps the addresses" {
	unwind "$dump" -f jsonl --no-inline >named
	unwind "$dump" -f jsonl --no-symbols >bare
	assert_all bare true 'leaf == null'
	assert_equal "$(query bare 'map([.frames[]?.pc])')" "$(query named 'map([.frames[]?.pc])')"
}

@test "a pipe gives the same stacks as a file" {
	unwind "$TESTDATA/vdso/dump.spool" -f jsonl >from-file
	dd status=none bs=61 if="$TESTDATA/vdso/dump.spool" | unwind - -f jsonl >from-pipe
	cmp from-file from-pipe
}

@test "several inputs are read in turn" {
	unwind "$dump" "$TESTDATA/deep/dump.spool" -f jsonl >stacks
	MAIN="$MAIN;chain_main" assert_program stacks chain.c
	assert_program stacks deep.c
}

@test "info describes a recording" {
	run -0 "$UNSPOOL" info "$dump"
	assert_contains "$output" "/$recorded_folder/cases"
	"$UNSPOOL" info "$dump" --json | jq -e '.format and .arch and .samples > 0 and .lost == 0
		and (.modules | tostring | contains("/cases"))'
}

@test "a missing module ends the stack, and the summary says what to do" {
	run -0 "$UNSPOOL" unwind "$dump" -f jsonl -o stacks
	assert_contains "$output" "/$recorded_folder/cases"
	assert_contains "$output" --binaries
	assert_all stacks 'user_frames != []' '.stop == "module_missing" and call_path == "?"'
}

@test "another build at the recorded path is never used" {
	install -D "$TESTDATA/format-v1/bare" "root/$recorded_folder/cases"
	run -0 "$UNSPOOL" unwind "$dump" --symfs root -f jsonl -o stacks
	assert_contains "$output" "/$recorded_folder/cases"
	assert_all stacks 'user_frames != []' '.stop == "module_mismatch" and call_path == "?"'
}

@test "--symfs finds a module by path, and --binaries by build ID under any name" {
	install -D "$TESTDATA/binaries/cases" "root/$recorded_folder/cases"
	install -D "$TESTDATA/binaries/cases" store/deep/down/renamed
	install "$TESTDATA/format-v1/bare" store/cases
	unwind "$dump" >expected
	"$UNSPOOL" unwind "$dump" --symfs root | cmp - expected
	"$UNSPOOL" unwind "$dump" --binaries store | cmp - expected
}

@test "bad usage exits 2" {
	run -2 "$UNSPOOL"
	run -2 "$UNSPOOL" frobnicate
	run -2 "$UNSPOOL" unwind
	run -2 "$UNSPOOL" unwind "$dump" --frobnicate
	run -2 "$UNSPOOL" unwind "$dump" -f nonsense
	assert_contains "$output" folded
}

@test "an input that is no recording exits 1, and is named" {
	: >empty
	echo "Dear reader" >letter
	for input in absent empty letter; do
		run -1 "$UNSPOOL" unwind "$input"
		assert_contains "$output" "$input"
		run -1 "$UNSPOOL" info "$input"
	done
}

@test "output that cannot be written exits 1" {
	run -1 unwind "$dump" -o absent/out
	assert_contains "$output" absent/out
	to_full_disk() { unwind "$dump" >/dev/full; }
	run -1 to_full_disk
}

@test "the output never replaces another recording" {
	cp "$dump" other.spool
	run -2 unwind "$dump" -f text -o other.spool
	assert_contains "$output" "other.spool is a recording"
	cmp "$dump" other.spool
}

@test "the output never replaces the input" {
	cp "$dump" dump.spool
	run ! unwind dump.spool -o ./dump.spool
	cmp "$dump" dump.spool
}
