#!/usr/bin/env bats
# Recordings and cores from QEMU guests, made by testdata/remake-aarch64.sh.

load ../helpers

setup_file() {
	local machine
	for machine in aarch64 x86_64; do
		mkdir "$BATS_FILE_TMPDIR/$machine"
		tar -xf "$TESTDATA/$machine/root.tar.zst" -C "$BATS_FILE_TMPDIR/$machine"
	done
}

# replay_of MACHINE DUMP: leaves the stacks in the file `stacks`.
replay_of() {
	replay "$TESTDATA/$1/$2.zst" --binaries "$BATS_FILE_TMPDIR/$1"
	# The guests' addresses have 48 bits, and a signature lies above them.
	assert_all stacks true 'all(user_frames[]; .pc | test("^0x0*[0-9a-f]{1,12}$"))'
}

# check_recording VARIANT
check_recording() {
	local name
	replay_of aarch64 "$1.perf.data"
	for name in chain threads signal realigned noreturn; do
		MAIN="$MAIN;${name}_main" assert_program stacks "$name.c"
	done
	assert_all stacks true '.stop == "root"'
	assert_all stacks 'leaf == "handling"' 'frame("interrupted").method == "signal"'
	assert_all stacks 'user_frames[0].module == "[vdso]"' ".stop == \"root\" and (call_path
		| test(\"^_start;.*;main;vdso_main;ask_time;_*clock_gettime(;[^;]*){1,2}$\"))"
}

# check_core MACHINE VARIANT [PROGRAM_VARIANT]
check_core() {
	replay_of "$1" "$2.core"
	assert_program stacks parked.c
	assert_equal "$(query stacks '[length, (.[0] | leaf)]')" '[5,"crash"]'

	require_program gdb-multiarch
	zstd -qd "$TESTDATA/$1/$2.core.zst" -o core
	GDB=gdb-multiarch "$ROOT/tests/tools/compare_core.sh" core \
		"$BATS_FILE_TMPDIR/$1/opt/${3:-$2}/parked" "$BATS_FILE_TMPDIR/$1"
}

@test "perf.data with plain return addresses" {
	check_recording plain
}

@test "perf.data with signed return addresses" {
	check_recording signed
}

@test "perf.data of a program linked for 64 KiB pages" {
	check_recording 64k
}

@test "perf.data of a program from clang and lld" {
	check_recording lld
}

@test "perf.data of signing code on a CPU that doesn't sign" {
	check_recording no-pauth
}

@test "a core with plain return addresses" {
	check_core aarch64 plain
}

@test "a core with signed return addresses" {
	check_core aarch64 signed
}

@test "a core of a program linked for 64 KiB pages" {
	check_core aarch64 64k
}

@test "a core of a program from clang and lld" {
	check_core aarch64 lld
}

@test "a core of signing code on a CPU that doesn't sign" {
	check_core aarch64 no-pauth signed
}

@test "a core from an x86-64 kernel" {
	check_core x86_64 plain
}

# replay_snapshots VARIANT [--zero-code]: unwinds each thread of a core as an Android snapshot.
replay_snapshots() {
	local shot
	zstd -qd "$TESTDATA/aarch64/$1.core.zst" -o core
	"$ROOT/tests/tools/core_to_snapshots.py" core "$BATS_FILE_TMPDIR/aarch64" shots "${@:2}"
	for shot in shots/*; do
		"$UNSPOOL" unwind "$shot" -f jsonl
	done >snapshots
}

# check_zeroed VARIANT: the frames are those of the core, which check_core compares with gdb's.
check_zeroed() {
	local frames='map([.stop, user_frames[].pc])'
	replay_snapshots "$1" --zero-code
	assert_all snapshots true '.stop == "root"'
	replay_of aarch64 "$1.core"
	assert_equal "$(query snapshots "$frames")" "$(query stacks "$frames")"
}

@test "snapshots with signed return addresses and no mask" {
	replay_snapshots signed
	assert_program snapshots parked.c
}

@test "snapshots with signed return addresses whose code is zeroed" {
	check_zeroed signed
}

@test "snapshots of a program from clang and lld whose code is zeroed" {
	check_zeroed lld
}

@test "a spool from an aarch64 recorder" {
	"$UNSPOOL" unwind "$TESTDATA/aarch64-spool/dump.spool" --binaries "$TESTDATA/aarch64-spool" \
		-f jsonl -o stacks
	assert_program stacks threads.c
}
