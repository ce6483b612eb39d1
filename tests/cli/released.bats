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

# These two are by commit 5a79b06: its recorder, and its `pack` of a perf.data.
@test "arguments that were kept unasked are shown nowhere" {
	local input format
	for input in "recorded ./bare" "packed /usr/bin/perf record ./bare"; do
		cp "$TESTDATA/released/arguments/${input%% *}.spool" old.spool
		zstd -dc old.spool | grep -a SECRET3 >/dev/null
		assert_equal "$("$UNSPOOL" info old.spool --json | jq -r .command)" "${input#* }"
		for format in text jsonl folded html pprof trace perf-script; do
			"$UNSPOOL" unwind old.spool -f $format 2>>shown | gzip -dcf >>shown
		done
		"$UNSPOOL" pack old.spool -o - | zstd -dc >>shown
	done
	run -1 grep -ac SECRET shown
}
