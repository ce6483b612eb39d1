#!/usr/bin/env bats
# Python's frames in every output, from a stored dump of each version.

load ../helpers
load ../python
load ../travel

DUMP=$TESTDATA/python/3.13.spool

# bats test_tags=slow
@test "each version gives the frames that it printed itself" {
	local version
	for version in 3.9 3.10 3.11 3.12 3.13 3.13t 3.14 3.14t 3.15; do
		echo "$version"
		"$UNSPOOL" unwind "$TESTDATA/python/$version.spool" -f jsonl -o stacks
		assert_calls stacks "$TESTDATA/python/$version.truth"
	done
}

@test "they survive pack and trim, and threads don't change them" {
	assert_travels "$DUMP"
	grep -q '"runtime":"python"' trim.jsonl
	cmp <("$UNSPOOL" unwind "$DUMP" -j1) <("$UNSPOOL" unwind "$DUMP" -j4)
}

# path_of_sort_key [OPTION]...
path_of_sort_key() {
	"$UNSPOOL" unwind "$DUMP" -f folded "$@" 2>/dev/null | grep sort_key | sed 's/ 1$//'
}

@test "sums hide the machinery, and --frames chooses otherwise" {
	[[ $(path_of_sort_key) =~ ^python\;_start\;[^P]*\;\<module\>\;main\;sort_key\;here\;[_A-Za-z]*getppid ]]
	assert_equal "$(path_of_sort_key --frames MIXED)" "$(path_of_sort_key)"
	assert_equal "$(path_of_sort_key --frames runtime)" 'python;<module>;main;sort_key;here'
	assert_contains "$(path_of_sort_key --frames all)" '_PyEval_EvalFrameDefault;sort_key;here;'
	assert_equal "$(path_of_sort_key --frames native)" ""
	run -2 "$UNSPOOL" unwind "$DUMP" --frames python
	assert_contains "$output" "mixed, all, runtime or native"
}

@test "a native view is what there is without interpreted frames" {
	"$UNSPOOL" unwind "$DUMP" -f jsonl | jq -c 'del(.frames[] | select(.runtime))' >expected
	"$UNSPOOL" unwind "$DUMP" -f jsonl --frames native | jq -c . | diff expected -
}

@test "text, top, pprof, perf-script, the page and a batch show them" {
	local line
	line=$(grep -n 'sorted(\[1\]' "$TESTDATA/programs/calls.py" | cut -d: -f1)
	"$UNSPOOL" unwind "$DUMP" | grep -qE " main at /.*/calls.py:$line \[python\]$"
	"$UNSPOOL" top "$DUMP" --callers sort_key --by line | grep -q "calls.py:$line main"
	"$UNSPOOL" unwind "$DUMP" -f perf-script | grep -q ' Shape.größe+0x0 (.*calls.py)$'
	"$UNSPOOL" unwind "$DUMP" -o out.html
	grep -q '"Shape.Inner.函数"' out.html
	mkdir archive
	cp "$DUMP" archive
	"$UNSPOOL" batch archive -o out -f jsonl
	grep -q '_PyEval_EvalFrameDefault' out/results/*
	grep -q ';main;sort_key;here;' out/merged.folded
	require_program go
	"$UNSPOOL" unwind "$DUMP" -o out.pprof
	go tool pprof -symbolize=none -traces -lines out.pprof | grep -q "main .*calls.py:$line"
}

@test "check notices a changed line, and passes an expectation from before there were any" {
	cp "$DUMP" dump.spool
	"$UNSPOOL" check --update --frames native dump.spool
	run -1 grep -q sort_key dump.spool.expected
	"$UNSPOOL" check dump.spool
	"$UNSPOOL" check --update dump.spool
	"$UNSPOOL" check dump.spool
	sed -i 's/\(sort_key at .*:\)[0-9]*/\11/' dump.spool.expected
	run -1 "$UNSPOOL" check dump.spool
	assert_contains "$output" sort_key
}

@test "a reader that knows only spool(5) finds the same names" {
	python3 "$BATS_TEST_DIRNAME/spool_reader.py" samples "$DUMP" | jq -r .python >names
	sed 's/@[^;]*//g' "$TESTDATA/python/3.13.truth" | diff - names
}
