#!/usr/bin/env bats
# What commit 6c4232d wrote, from recordings of programs/bare.c, still opens. It is never remade.

load ../helpers

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	cp -r "$TESTDATA"/released/{dumps,batch} .
	mv dumps/store .
}

@test "recordings open: with their modules, with a store, and trimmed" {
	local options
	for options in dumps/embedded.spool 'dumps/stored.spool --store store' dumps/trimmed.spool; do
		# shellcheck disable=SC2086
		"$UNSPOOL" unwind $options -f jsonl -o stacks
		assert_equal "$(query stacks length)" 4
		assert_program stacks bare.c
	done
}

@test "expected stacks still pass" {
	run -0 "$UNSPOOL" check dumps --store store
	assert_contains "$output" "3 passed, 0 failed"
}

@test "a batch's folder can be merged, and run again" {
	"$UNSPOOL" merge batch | diff batch/merged.folded -
	cp -r batch before
	rm dumps/*.expected
	"$UNSPOOL" batch dumps --store store -o batch
	diff -r -x .ledger before batch
}
