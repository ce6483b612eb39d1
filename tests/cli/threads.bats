#!/usr/bin/env bats
# Neither the number of threads nor the size of the caches shows in any output.
# `make test-threads` runs this file under ThreadSanitizer.

load ../helpers

# The stored dumps are too short to keep several threads busy, so their samples are repeated.
setup_file() {
	cd "$BATS_FILE_TMPDIR" || return
	python3 -B "$ROOT/tests/tools/repeat_perf.py" "$TESTDATA/perf/pipe.data" 8000 >long.data
	"$UNSPOOL" pack -j1 long.data --binaries "$TESTDATA/binaries" --embed none -o long.spool
}

setup() {
	cd "$BATS_FILE_TMPDIR" || return
}

# assert_unvarying STATUS COMMAND ARGUMENT...
assert_unvarying() {
	local expected=$1 setting status
	shift
	for setting in -j1 -j2 -j7 '-j3 --cache-size 1'; do
		status=0
		# shellcheck disable=SC2086
		"$UNSPOOL" "$@" --binaries "$TESTDATA/binaries" $setting >out 2>err || status=$?
		((status == expected)) || fail "$* $setting: status $status: $(<err)" || return
		[[ $setting != -j1 ]] || { cp out first.out && cp err first.err; }
		[[ -s out ]] && cmp first.out out && diff first.err err || fail "$* $setting" || return
	done
}

# bats test_tags=slow
@test "every format" {
	for format in text jsonl folded html pprof perf-script; do
		assert_unvarying 0 unwind long.spool -f "$format"
	done
}

@test "every kind of input, one after another" {
	assert_unvarying 0 unwind -f jsonl long.data "$TESTDATA"/{perf/pipe.data,core/{kernel,gcore}.zst,snapshot} \
		"$TESTDATA"/{forks,threads,signal,aarch64-spool}/dump.spool \
		"$TESTDATA"/aarch64/signed.{core,perf.data}.zst --binaries "$TESTDATA/aarch64/modules"
	(($(wc -l <out) > 8000))
}

@test "every engine" {
	assert_unvarying 0 unwind -f jsonl long.spool --engine libdw
	assert_unvarying 0 unwind -f jsonl long.spool --scan
	[[ $(uname -m) != x86_64 ]] || assert_unvarying 0 unwind -f jsonl long.spool --engine libunwind
}

# bats test_tags=slow
@test "caches that fill up and are replaced" {
	python3 -B "$ROOT/tests/tools/repeat_perf.py" "$TESTDATA/perf/pipe.data" 40000 >longer.data
	assert_unvarying 0 unwind longer.data
}

@test "other commands" {
	assert_unvarying 0 top long.spool --by line
	assert_unvarying 0 trim long.spool -o -
	assert_unvarying 0 pack long.data -o -
	echo junk >junk
	assert_unvarying 1 pack long.data junk -o -
	run -1 "$UNSPOOL" pack -j3 long.spool -o /dev/full
	assert_contains "$output" "No space left on device"
}

@test "cut and damaged files" {
	for file in long.spool long.data; do
		head -c $(($(stat -c %s "$file") * 2 / 3 | 1)) "$file" >cut.bin
		assert_unvarying 3 unwind -f jsonl cut.bin
	done
	cp long.spool damaged.spool
	printf 'damage' | dd of=damaged.spool bs=1 seek=$(($(stat -c %s long.spool) / 2)) conv=notrunc
	assert_unvarying 3 unwind -f jsonl damaged.spool
}

@test "a batch, with a thread for each file or all for each" {
	mkdir archive
	cp -rL long.spool "$TESTDATA"/{chain,deep,forks,signal,threads,perf,core,snapshot} archive
	for jobs in 1 2 7 64; do
		"$UNSPOOL" batch archive -o "out$jobs" -f jsonl -j "$jobs" --cache-size $((jobs == 7 ? 1 : 256))
		diff -r out1 "out$jobs"
	done
}
