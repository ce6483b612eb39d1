#!/usr/bin/env bats
# The quick part of `make accuracy`.

load ../helpers

DUMPS=$BATS_FILE_TMPDIR

score() {
	python3 -B "$ROOT/tests/accuracy/run.py" --misses --no-perf "$UNSPOOL" "$DUMPS" "$@"
}

# bats test_tags=slow
@test "every instruction of a static program has its true stack" {
	run -0 score gcc-O0-static
	assert_contains "$output" " 100.000% "
}

# bats test_tags=slow
@test "a stripped program whose C library has no CFI misses only four instructions of sigsetjmp" {
	require_program musl-gcc
	run -0 score musl-static-stripped
	assert_equal "$(sed -n 's/^  sample .*(\(.*\)): .*, /\1 /p' <<<"$output")" \
		"$(printf 'sigsetjmp+%s no_rule\n' 7 11 14 19)"
}

# bats test_tags=slow
@test "a stack that differs from the truth is a miss, and a false root" {
	run -0 score gcc-O0-static
	cp "$DUMPS/gcc-O0-static.data" "$BATS_TEST_TMPDIR/altered.data"
	cp "$DUMPS/gcc-O0-static.zones" "$BATS_TEST_TMPDIR/altered.zones"
	sed '/^stack 100 /s/$/ 1234/' "$DUMPS/gcc-O0-static.truth" >"$BATS_TEST_TMPDIR/altered.truth"
	run -1 python3 -B "$ROOT/tests/accuracy/compare.py" --misses "$UNSPOOL" "$BATS_TEST_TMPDIR/altered"
	assert_contains "$output" "sample 99: "
	assert_contains "$output" FAILS
}

# bats test_tags=slow
@test "so has every instruction of an i386 program" {
	require_x86_64
	run -0 score i386-gcc-O2-static
	assert_contains "$output" " 100.000% "
}
