#!/usr/bin/env bats
# pack and trim keep the stacks of every kind of input, and the store shares their modules.

load ../helpers
load ../travel

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	# One that carries no modules, however the stored one was recorded.
	bare=$BATS_FILE_TMPDIR/threads.spool
	[[ -e $bare ]] || "$UNSPOOL" pack "$TESTDATA/threads/dump.spool" --embed none -o "$bare"
	binaries=(--binaries "$TESTDATA/binaries")
}

assert_all_whole() {
	assert_all "$1" 'user_frames | length > 0' '.stop == "root"'
}

# bats test_tags=slow
@test "spool files" {
	local dump
	for dump in "$TESTDATA"/*/dump.spool; do
		assert_travels "$dump" --binaries "${dump%/*}"
		assert_all_whole original
	done
}

# bats test_tags=slow
@test "perf.data, cores and a snapshot of x86-64" {
	local dump
	for dump in perf/pipe.data core/kernel.zst core/gcore.zst snapshot x86_64/plain.core.zst; do
		assert_travels "$TESTDATA/$dump" --binaries "$TESTDATA"
		assert_all_whole original
	done
}

# bats test_tags=slow
@test "perf.data and cores of aarch64" {
	local dump
	mkdir root
	tar -xf "$TESTDATA/aarch64/root.tar.zst" -C root
	for dump in "$TESTDATA"/aarch64/*.{data,core}.zst; do
		assert_travels "$dump" --binaries root
		assert_all_whole original
	done
}

# bats test_tags=slow
@test "every instruction of a program" {
	local target
	require_program musl-gcc
	python3 -B "$ROOT/tests/accuracy/run.py" --no-perf "$UNSPOOL" . gcc-O2 musl-static-stripped
	for target in *.data; do
		# Addresses are enough here, and far quicker to compare.
		"$UNSPOOL" trim "$target" -o "$target.spool"
		"$UNSPOOL" unwind "$target" -f jsonl --no-symbols -o original
		alone "$UNSPOOL" unwind "$target.spool" -f jsonl --no-symbols -o stacks
		assert_same original stacks
	done
}

@test "code that runs through padding into the next function" {
	require_program gdb
	require_x86_64
	cat >padded.s <<-'END'
		.globl main
		main: .cfi_startproc; sub $8, %rsp; .cfi_def_cfa_offset 16; call checked; ud2; .cfi_endproc
		.p2align 6
		checked: .cfi_startproc; test %edi, %edi; .cfi_endproc
		padding: .p2align 6
		unchecked: .cfi_startproc; .fill 300, 2, 0xc031; ret; .cfi_endproc
		.section .note.GNU-stack,""
	END
	gcc -o padded padded.s
	env -i "$(command -v gdb)" -nx -batch -ex 'break *padding' -ex run -ex 'gcore core' ./padded
	assert_travels core
	assert_all original true '.stop == "root" and (call_path | test(";main;[^;]*$"))'
}

@test "a missing module stays missing, and can be given later to a packed file" {
	assert_travels "$bare"
	assert_all original 'user_frames | length > 0' '.stop == "module_missing"'
	"$UNSPOOL" unwind pack.spool "${binaries[@]}" -f jsonl -o stacks
	MAIN="$MAIN;threads_main" assert_program stacks threads.c
}

@test "another build of a module is not packed" {
	install -D "$TESTDATA/format-v1/bare" wrong/cases
	"$UNSPOOL" pack "$bare" --binaries wrong -o packed 2>log
	assert_contains "$(<log)" cases
	alone outline packed >stacks
	assert_all stacks 'user_frames | length > 0' '.stop == "module_missing" and leaf == null'
	outline packed --binaries wrong >stacks
	assert_all stacks 'user_frames | length > 0' '.stop == "module_mismatch" and leaf == null'
}

@test "another machine's registers, and a stack that ends early" {
	cp -r "$TESTDATA/snapshot" shot
	truncate -s 40 shot/stack.data
	assert_travels shot
	assert_all original true '.stop != "root"'
	echo 'eip: 401728' >shot/regs.txt
	assert_travels shot
	assert_all original true '.stop == "unsupported_abi"'
}

@test "packing and trimming again change nothing, through pipes too" {
	assert_travels "$bare" "${binaries[@]}"
	alone "$UNSPOOL" trim - -o - <trim.spool | alone "$UNSPOOL" pack - -o - | alone outline - >again
	assert_same original again
}

@test "--embed full keeps lines and inlined calls" {
	"$UNSPOOL" unwind "$bare" "${binaries[@]}" -f jsonl -o original
	"$UNSPOOL" trim "$bare" "${binaries[@]}" --embed full -o trimmed
	alone "$UNSPOOL" unwind trimmed -f jsonl -o stacks
	assert_same original stacks
	assert_all stacks 'leaf == "second"' 'user_frames[0].line > 0'
}

@test "--sample keeps the chosen samples, and trim only their modules" {
	outline "$bare" "${binaries[@]}" | sed -n '1p; 4,6p' >original
	"$UNSPOOL" trim "$bare" "${binaries[@]}" --sample 3-5,4 --sample 0 -o trimmed
	alone outline trimmed >stacks
	assert_same original stacks
	assert_equal "$("$UNSPOOL" info trimmed --json | jq -c '[.host, (.modules[].path | sub(".*/"; ""))]')" \
		'[null,"cases"]'
}

@test "bad choices write nothing" {
	local list
	for list in '' 5-3 1,,2 -1 x 1-2-3; do
		run -2 "$UNSPOOL" trim "$bare" --sample "$list" -o out
	done
	run -1 "$UNSPOOL" trim "$bare" --sample 999999 -o out
	run -2 "$UNSPOOL" pack "$bare" --embed some -o out
	run -2 "$UNSPOOL" pack "$bare"
	[[ ! -e out ]]
	cp "$bare" dump
	run -2 "$UNSPOOL" trim dump -o dump
	cmp dump "$bare"
}

@test "a packed file is private, as it holds the program's data" {
	umask 022
	assert_travels "$bare"
	assert_equal "$(stat -c %a pack.spool trim.spool | xargs)" "600 644"
}

@test "what is left of a cut input is packed, with status 3" {
	head -c -200 "$TESTDATA/paced/dump.spool" >short
	run -3 "$UNSPOOL" pack short "${binaries[@]}" -o packed
	outline short "${binaries[@]}" >original
	alone outline packed >stacks
	assert_same original stacks
}

@test "several writers share a store, whose entries are copies" {
	local writer writers=()
	outline "$bare" "${binaries[@]}" >original
	for writer in 1 2 3 4 5 6; do
		"$UNSPOOL" pack "$bare" "${binaries[@]}" --embed full --store store -o "$writer.spool" &
		writers+=($!)
	done
	for writer in "${writers[@]}"; do
		wait "$writer"
	done
	for writer in 1 6; do
		alone outline "$writer.spool" --store store >stacks
		assert_same original stacks
	done
	cmp "store/$(build_id "$TESTDATA/binaries/cases").elf" "$TESTDATA/binaries/cases"
	assert_equal "$(find store -mindepth 1 ! \( -type f -links 1 -name '*.elf' \))" ""
	alone outline 1.spool >stacks
	assert_all stacks 'leaf == null and .stop != "no_user_stack"' '.stop == "module_missing"'
}

@test "an entry of a store is written once" {
	"$UNSPOOL" trim "$bare" "${binaries[@]}" --store store -o first
	stat -c '%n %i %y' store/* >before
	"$UNSPOOL" trim "$bare" "${binaries[@]}" --store store -o second
	stat -c '%n %i %y' store/* | cmp - before
}

@test "tables are not stored as the whole file" {
	"$UNSPOOL" trim "$bare" "${binaries[@]}" -o tables
	alone "$UNSPOOL" pack tables --embed full --store store -o first
	"$UNSPOOL" pack tables "${binaries[@]}" --embed full --store store -o second
	cmp "store/$(build_id "$TESTDATA/binaries/cases").elf" "$TESTDATA/binaries/cases"
}

@test "a file packed into a store can be made self-contained again" {
	"$UNSPOOL" pack "$bare" "${binaries[@]}" --store store -o thin
	"$UNSPOOL" pack thin --binaries store -o whole
	outline "$bare" "${binaries[@]}" >original
	alone outline whole >stacks
	assert_same original stacks
}

@test "a store that can't be written is an error" {
	touch file
	run -1 "$UNSPOOL" pack "$bare" --store file -o out
	assert_contains "$output" "cannot use file as a store"
}
