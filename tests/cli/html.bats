#!/usr/bin/env bats
# The flame graph page, and what time lines and compilers need of the exports.

load ../helpers

@test "the extensions .html and .htm choose the page" {
	cd "$BATS_TEST_TMPDIR"
	"$UNSPOOL" unwind "$TESTDATA/chain/dump.spool" -f html >expected
	for name in page.html page.HTM; do
		"$UNSPOOL" unwind "$TESTDATA/chain/dump.spool" -o "$name"
		cmp expected "$name"
	done
}

# bats test_tags=slow
@test "the page works in a browser" {
	require_program chromium
	cd "$ROOT"
	timeout 600 python3 -B -m unittest tests.page.page_test
}

@test "a trace replays as a viewer would have it" {
	cd "$ROOT"
	python3 -B -m unittest tests.page.trace_test
}

@test "the extension .trace chooses a trace, and .trace.json says how to get one" {
	cd "$BATS_TEST_TMPDIR"
	"$UNSPOOL" unwind "$TESTDATA/chain/dump.spool" --binaries "$TESTDATA/binaries" -o out.trace
	jq -e '.traceEvents | any(.name == "outer")' out.trace
	run -0 "$UNSPOOL" unwind "$TESTDATA/chain/dump.spool" -o out.trace.json
	assert_contains "$output" 'add -f trace'
}

@test "pprof says where functions start, inlined ones too" {
	local name
	cd "$BATS_TEST_TMPDIR"
	require_program go
	"$UNSPOOL" unwind "$TESTDATA/chain/dump.spool" --binaries "$TESTDATA/binaries" -o out.pprof
	go tool pprof -symbolize=none -raw out.pprof >raw
	for name in outer middle; do
		grep -E " $name .*chain.c:.* s=$(grep -nE "^[a-zA-Z_].* $name\(" "$TESTDATA/programs/chain.c" | cut -d: -f1)\b" raw
	done
}
