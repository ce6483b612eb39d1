#!/usr/bin/env bats
# Each engine gives the stacks that the programs' structure implies, and crosscheck compares them.

load ../helpers

check_stored() {
	local name
	for name in chain threads deep hole realigned noreturn signal; do
		"$UNSPOOL" unwind "$TESTDATA/$name/dump.spool" --binaries "$TESTDATA" --engine "$1" \
			-f jsonl -o stacks
		MAIN="$MAIN;${name}_main" assert_program stacks "$name.c"
	done
	assert_all stacks 'leaf == "handling"' 'frame("interrupted").method == "signal"'
}

# snapshot TARGET [LINKER_FLAG]...: builds standard input at 0x10000, in the folder `thread`.
snapshot() {
	mkdir -p thread
	clang --target="$1-linux-gnu" -nostdlib -static -fuse-ld=lld -x assembler - -o thread/program \
		-Wl,--image-base=0x10000,-Ttext=0x11000,-z,max-page-size=4096 "${@:2}"
	echo '11000-12000 r-xp 1000 program' >thread/maps.txt
}

# stack WORD...: the memory at 0x80000.
stack() {
	python3 -c 'import sys
for word in sys.argv[1:]:
    sys.stdout.buffer.write(int(word, 16).to_bytes(8, "little"))' 80000 "$@" >thread/stack.data
}

# leaf_with DIRECTIVE [LINKER_FLAG]...: a thread in `leaf`, which returns to 0x11005 in _start.
leaf_with() {
	snapshot x86_64 "${@:2}" <<-EOF
		.globl _start
		_start: .cfi_startproc; .cfi_undefined rip; call leaf; hlt; .cfi_endproc
		leaf: .cfi_startproc; $1; ret; .cfi_endproc
	EOF
	printf 'rip: 11006\nrsp: 80000\nrbp: 1\n' >thread/regs.txt
	stack 11005
}

# assert_libraries FRAMES STOP
assert_libraries() {
	local engine
	for engine in libunwind libdw; do
		"$UNSPOOL" unwind thread --engine "$engine" -f jsonl -o stacks
		assert_equal "$engine $(query stacks '.[0] | "\(.frames | length) \(.stop)"')" "$engine $*"
	done
}

@test "libunwind unwinds the stored dumps" {
	require_x86_64
	check_stored libunwind
}

@test "libdw unwinds the stored dumps" {
	check_stored libdw
}

@test "libdw strips signed return addresses" {
	tar -xf "$TESTDATA/aarch64/root.tar.zst"
	"$UNSPOOL" unwind "$TESTDATA/aarch64/signed.perf.data.zst" --binaries . --engine libdw \
		-f jsonl -o stacks
	MAIN="$MAIN;chain_main" assert_program stacks chain.c
}

@test "an unknown engine, or one for another architecture, is refused" {
	require_x86_64
	run -2 "$UNSPOOL" unwind "$TESTDATA/snapshot" --engine gdb
	assert_contains "$output" "native, libunwind or libdw"
	run -2 "$UNSPOOL" unwind "$TESTDATA/aarch64/plain.core.zst" --engine libunwind
	assert_contains "$output" "not aarch64; use native or libdw"
}

@test "the libraries handle lld's layout, with and without .eh_frame_hdr" {
	require_x86_64
	leaf_with ''
	assert_libraries 2 root
	leaf_with '' -Wl,--no-eh-frame-hdr
	assert_libraries 2 root
}

@test "neither absent memory nor a null return address is a root" {
	require_x86_64
	leaf_with '.cfi_def_cfa_offset 64'
	assert_libraries 1 memory_missing
	leaf_with ''
	stack 0
	assert_libraries 1 bad_rule
}

@test "a rule that loops or names no register ends the stack" {
	require_x86_64
	leaf_with '.cfi_escape 0x0f, 3, 0x2f, 0xfd, 0xff'
	assert_libraries 1 bad_rule
	leaf_with '.cfi_return_column 200'
	assert_libraries 1 bad_rule
}

@test "a frame that is its own caller makes no progress" {
	require_x86_64
	leaf_with '.cfi_same_value rip; nop'
	printf 'rip: 11007\nrsp: 80000\nrbp: 1\n' >thread/regs.txt
	assert_libraries 35 no_progress
}

@test "rbx survives a frame that doesn't mention it" {
	require_x86_64
	snapshot x86_64 <<-'EOF'
		.globl _start
		_start: .cfi_startproc; .cfi_undefined rip; call middle; hlt; .cfi_endproc
		middle: .cfi_startproc; .cfi_def_cfa rbx, 8; call leaf; ret; .cfi_endproc
		leaf: .cfi_startproc; ret; .cfi_endproc
	EOF
	printf 'rip: 1100c\nrsp: 80000\nrbx: 80010\nrbp: 1\n' >thread/regs.txt
	stack 1100b 0 11005
	assert_libraries 3 root
}

@test "crosscheck reports an engine that stops earlier, and succeeds" {
	tar -xf "$TESTDATA/aarch64/root.tar.zst"
	run -0 "$UNSPOOL" crosscheck "$TESTDATA/aarch64/plain.core.zst" --binaries .
	assert_contains "$output" "libdw: 3 agree, 2 stop earlier, 0 go further, 0 disagree"
	assert_contains "$output" "stops: no_rule"
}

@test "crosscheck fails where an undescribed epilogue misleads libdw" {
	snapshot aarch64 <<-'EOF'
		.globl _start
		.type _start, %function; .type leaf, %function
		_start: .cfi_startproc; .cfi_undefined x30
		bl leaf; bl leaf; brk 0
		.cfi_endproc; .size _start, . - _start
		leaf: .cfi_startproc
		str x30, [sp, -16]!
		.cfi_def_cfa_offset 16; .cfi_offset x30, -16
		ldr x30, [sp], 16
		ret
		.cfi_endproc; .size leaf, . - leaf
	EOF
	printf 'pc: 11014\nsp: 80000\nlr: 11004\nx29: 0\n' >thread/regs.txt
	stack 11008 0
	run -1 "$UNSPOOL" crosscheck thread
	assert_contains "$output" "disagrees in 1, first in sample 0"
	assert_contains "$output" "native     #1 0x11004 _start"
	assert_contains "$output" "libdw      #1 0x11008 _start"
}
