#!/usr/bin/env bats
# Dumps of 32-bit Arm, i386 and riscv64, made by testdata/remake-devices.sh.

load ../helpers

MACHINES=(arm i386 riscv64)
PCS='map([.stop, user_frames[].pc])'

# The program is the larger of the recording's two modules.
setup_file() {
	local machine files
	for machine in "${MACHINES[@]}"; do
		files=$BATS_FILE_TMPDIR/$machine
		mkdir -p "$files/opt"
		tar -xf "$TESTDATA/$machine/.others.tar.zst" -C "$files"
		"$UNSPOOL" pack "$TESTDATA/$machine/dump.spool" --store "$files/modules" -o "$files/bare.spool"
		find "$files/modules" -type f -size +100k -exec cp {} "$files/opt/tour" \;
	done
}

# for_each_machine FUNCTION: runs it in an empty folder, with $machine and its files in $files.
for_each_machine() {
	for machine in "${MACHINES[@]}"; do
		echo "$machine"
		files=$BATS_FILE_TMPDIR/$machine
		mkdir "$BATS_TEST_TMPDIR/$machine"
		cd "$BATS_TEST_TMPDIR/$machine" || return
		"$1"
	done
}

# assert_tour [PROGRAM]...: beside those that need no vDSO.
assert_tour() {
	local name
	for name in threads realigned noreturn "$@"; do
		MAIN="$MAIN;${name}_main" assert_program stacks "$name.c"
	done
}

check_spool() {
	replay "$TESTDATA/$machine/dump.spool" --binaries "$files/opt"
	assert_tour signal
	assert_all stacks 'user_frames | length > 0' '.stop == "root"'
}

check_perf_data() {
	replay "$files/perf.data" --binaries "$files/opt"
	assert_tour
	assert_all stacks '.stop != "root"' '.stop == "stack_cut" or user_frames[-1].module == "[vdso]"'
	run -0 "$UNSPOOL" crosscheck "$files/perf.data" --binaries "$files/opt"
	[[ $output =~ libdw:.*\ 0\ disagree ]]
}

check_core() {
	replay "$files/core" --binaries "$files/opt"
	assert_stacks stacks crash "$MAIN;parked_main;doomed;crash"
	assert_stacks stacks in_leaf "$THREAD;spinner;in_leaf"
	assert_stacks stacks over_leaf "$THREAD;faulter;faulting_leaf;$LIBC;handler;over_leaf"
	assert_stacks stacks over_vdso "$THREAD;clock_reader;([^;]*;){2,5}handler;over_vdso"
	assert_all stacks true '.stop == "root"'
	assert_equal "$(query stacks '[length, .[0].signal_code, .[0].fault_address]')" '[5,"SEGV_MAPERR","0x10"]'
}

check_other_shapes() {
	local shot
	replay "$files/core" --binaries "$files/opt"
	"$ROOT/tests/tools/core_to_snapshots.py" "$files/core" "$files" shots
	for shot in shots/*; do
		"$UNSPOOL" unwind "$shot" -f jsonl
	done >snapshots
	assert_equal "$(query snapshots "$PCS")" "$(query stacks "$PCS")"
	python3 -B "$ROOT/tests/tools/core_to_minidump.py" "$files/core" "$files" >made.dmp
	"$UNSPOOL" unwind made.dmp --symfs shots/0 -f jsonl -o dumped
	assert_equal "$(query dumped "$PCS")" "$(query stacks "$PCS")"
	"$UNSPOOL" trim "$files/core" --binaries "$files/opt" -o trimmed.spool
	"$UNSPOOL" unwind trimmed.spool -f jsonl -o trimmed
	assert_equal "$(query trimmed "$PCS")" "$(query stacks "$PCS")"
}

@test "a recording" {
	for_each_machine check_spool
}

@test "perf.data, on which libdw agrees" {
	for_each_machine check_perf_data
}

@test "a core" {
	for_each_machine check_core
}

# bats test_tags=slow
@test "the same threads as snapshots, as a minidump, and trimmed" {
	for_each_machine check_other_shapes
}

@test "a snapshot with only pc, sp and lr takes its machine from its files" {
	cd "$BATS_TEST_TMPDIR"
	files=$BATS_FILE_TMPDIR/arm
	"$ROOT/tests/tools/core_to_snapshots.py" "$files/core" "$files" shots
	sed -ni 's/^r13:/sp:/p; s/^r14:/lr:/p; s/^r15:/pc:/p' shots/0/regs.txt
	"$UNSPOOL" unwind shots/0 -f jsonl -o stacks
	assert_stacks stacks crash "$MAIN;parked_main;doomed;crash"
}

# bats test_tags=slow
@test "PLT entries are named, whatever the linker" {
	local target linker address
	cd "$BATS_TEST_TMPDIR"
	echo 'int far(void); int near(void) { return far(); }' >near.c
	for target in arm-linux-gnueabihf i686-linux-gnu riscv64-linux-gnu; do
		for linker in bfd lld-19; do
			clang --target=$target -O2 -fPIC -shared -nostdlib -fuse-ld=$linker -o near.so near.c
			read -r address size < <(readelf -SW near.so | sed 's/.*\] //' | awk '$1 == ".plt" { print $3, $5 }')
			mkdir -p shot
			cp near.so shot
			: >shot/maps.txt
			readelf -lW near.so | awk '$1 == "LOAD" && / R E / { print $2, $3, $5 }' | while read -r offset start length; do
				printf '%x-%x r-xp %x 00:00 0 near.so\n' $((0x10000 + start)) $((0x10000 + start + length)) "$offset"
			done >shot/maps.txt
			printf '\0\0\0\0\0\0\0\0' >shot/stack.data
			case $target in
			arm*) printf 'r0: 0\nr15: %x\n' $((0x10000 + 0x$address + 0x$size - 8)) ;;
			i686*) printf 'eip: %x\n' $((0x10000 + 0x$address + 0x$size - 16)) ;;
			*) printf 'ra: 0\npc: %x\n' $((0x10000 + 0x$address + 0x$size - 8)) ;;
			esac >shot/regs.txt
			"$UNSPOOL" unwind shot -f jsonl -o stacks
			assert_equal "$target $linker $(query stacks '.[0] | leaf')" "$target $linker far@plt"
		done
	done
}
