#!/usr/bin/env bats
# unspool against spool(5), by way of a second reader that follows that page.
# shellcheck disable=SC2034

load ../helpers

REPLAY_OPTIONS=(--binaries "$TESTDATA")

setup() {
	require_program python3
	require_program zstd
	cd "$BATS_TEST_TMPDIR" || return
	dump=$TESTDATA/paced/dump.spool
}

reader() {
	python3 "$ROOT/tests/cli/spool_reader.py" "$@"
}

# assert_readers_agree FILE: `stacks` has the samples of every intact chunk, and no others.
assert_readers_agree() {
	diff <(reader samples "$1" | jq -c .) <(query stacks '.[]
		| {time_ns, pid, tid, comm, event, weight} + (user_frames[0] | {pc, "module": .module})')
}

# Sets offset, size and count to those of the second chunk that has samples.
pick_chunk() {
	read -r offset size count < <(reader chunks "$dump" | awk '$3 > 0 && ++seen == 2')
}

# spoil OFFSET: copies the dump to `damaged`, with four bytes changed.
spoil() {
	cp "$dump" damaged
	printf oops | dd of=damaged bs=1 seek="$1" conv=notrunc status=none
}

# bats test_tags=slow
@test "both readers find the same in every stored dump" {
	for file in "$TESTDATA"/{paced,forks,threads,hole,syscalls,vdso,format-v1}/dump.spool; do
		replay "$file"
		assert_readers_agree "$file"
		assert_equal "$("$UNSPOOL" info "$file" --json | jq -c '{samples, lost}')" \
			"$(reader summary "$file" | jq -c .)"
	done
}

@test "zstd opens a recording" {
	zstd -dc <"$dump" | grep -ac /cases
}

@test "unknown records, fields, flags and chunks are skipped" {
	reader extend "$dump" >extended
	replay extended
	assert_readers_agree "$dump"
}

@test "a later version is refused" {
	reader next-version "$dump" >later
	run -1 replay later
	assert_contains "$output" "format 2"
}

@test "concatenated recordings are one input" {
	cat "$dump" "$TESTDATA/format-v1/dump.spool" >both
	replay both
	assert_readers_agree both
	assert_program stacks bare.c
}

@test "a file cut in a frame, in a label or between chunks gives what came before" {
	pick_chunk
	for length in $((offset + size - 1)) $((offset + 50)) "$offset"; do
		head -c "$length" "$dump" >shortened
		run -3 replay shortened
		assert_contains "$output" shortened
		assert_readers_agree shortened
		run -3 "$UNSPOOL" info shortened
	done
}

# bats test_tags=slow
@test "damage to a magic number, a label or a frame costs one chunk, and is counted" {
	pick_chunk
	for place in "$offset" $((offset + 24)) $((offset + size / 2)); do
		spoil "$place"
		run -3 replay damaged
		assert_contains "$output" "$count sample"
		assert_readers_agree damaged
		MAIN="$MAIN;paced_main" assert_program stacks paced.c
	done
}

@test "a chunk that has vanished is noticed" {
	pick_chunk
	{ head -c "$offset" "$dump" && tail -c "+$((offset + size + 1))" "$dump"; } >spliced
	run -3 replay spliced
	assert_contains "$output" "$count sample"
	assert_readers_agree spliced
}

@test "damage to the first bytes costs only the first chunk" {
	spoil 0
	run -3 replay damaged
	assert_readers_agree damaged
}

@test "a damaged file reads the same from a pipe" {
	pick_chunk
	spoil $((offset + size / 2))
	run -3 replay - < <(cat damaged)
	assert_readers_agree damaged
}
