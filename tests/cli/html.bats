#!/usr/bin/env bats
# The flame graph page.

load ../helpers

@test "the extensions .html and .htm choose the page" {
	cd "$BATS_TEST_TMPDIR"
	"$UNSPOOL" unwind "$TESTDATA/chain/dump.spool" -f html >expected
	for name in page.html page.HTM; do
		"$UNSPOOL" unwind "$TESTDATA/chain/dump.spool" -o "$name"
		cmp expected "$name"
	done
}

@test "the page works in a browser" {
	require_program chromium
	cd "$ROOT"
	timeout 600 python3 -B -m unittest tests.page.page_test
}
