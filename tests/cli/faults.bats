#!/usr/bin/env bats
# Full disks, files that are not what they should be, and inputs that ask for too much.
# shellcheck disable=SC2154

load ../helpers

setup() {
	require_program python3
	require_program zstd
	cd "$BATS_TEST_TMPDIR" || return
	dump=$TESTDATA/deep/dump.spool
	binary=$TESTDATA/binaries/cases
}

# with_room BYTES ARGUMENT...: runs unspool where no file can grow past BYTES.
with_room() {
	# A coverage build would spoil its counts by writing only part of them.
	GCOV_PREFIX=/dev/null prlimit --fsize="$1" "$UNSPOOL" "${@:2}" 2>&1 | cat
	return "${PIPESTATUS[0]}"
}

extreme() {
	python3 -B "$ROOT/tests/cli/extreme_spool.py" "$1" >"$1.spool"
}

# bats test_tags=slow
@test "damaged inputs of every kind cause no crash, hang or half-written output" {
	TMPDIR=$PWD python3 -B "$ROOT/tests/cli/damage.py" "$UNSPOOL" --count 200
}

@test "a full disk is an error, and leaves the old output as it was" {
	"$UNSPOOL" unwind "$dump" -o in.folded
	mkdir folder
	for command in "unwind -f "{text,jsonl,folded,html,pprof,perf-script} pack trim top \
		"diff $dump" "diff -f html $dump" merge; do
		read -ra words <<<"$command"
		[[ $command == merge ]] && words+=(in.folded) || words+=("$dump")
		"$UNSPOOL" "${words[@]}" -o whole
		for room in 0 $(($(stat -c %s whole) - 1)); do
			echo old >folder/out
			run -1 with_room "$room" "${words[@]}" -o folder/out
			assert_contains "$output" "cannot write folder/out"
			assert_equal "$(ls -A folder) $(<folder/out)" "out old"
		done
		rm whole
	done
}

@test "a full standard output is an error" {
	for command in unwind top info explain crosscheck "pack -o -" check; do
		# shellcheck disable=SC2016
		run -1 bash -c '"$0" $1 "$2" >/dev/full' "$UNSPOOL" "$command" "$TESTDATA/chain/dump.spool"
		assert_contains "$command: $output" "No space left"
	done
}

@test "a full disk leaves no part of a store's entry, an expectation or a batch's result" {
	run -1 with_room 100 trim "$dump" --binaries "${binary%/*}" --store store -o /dev/null
	assert_contains "$output" "cannot write store/"
	assert_equal "$(ls -A store)" ""

	mkdir dumps
	cp "$dump" dumps
	echo old >dumps/dump.spool.expected
	run -1 with_room 100 check --update dumps
	assert_contains "$output" "cannot write"
	assert_equal "$(find dumps -type f | wc -l) $(<dumps/dump.spool.expected)" "2 old"

	run -1 with_room 10 batch dumps -o out
	assert_contains "$output" "cannot write"
	assert_equal "$(find out -type f)" ""
}

@test "a full disk while an input is unpacked is an error" {
	TMPDIR=$PWD run -1 with_room 4096 unwind "$TESTDATA/core/kernel.zst"
	assert_contains "$output" "cannot write"
	assert_equal "$(ls -A)" ""
}

@test "a binary or debug file that is cut, a FIFO, a device or a folder hides no whole copy" {
	local id size
	id=$(build_id "$binary") size=$(stat -c %s "$binary")
	"$UNSPOOL" unwind "$dump" -f folded --no-inline --binaries "${binary%/*}" -o right
	for make in mkfifo mkdir "ln -s /dev/zero" "ln -s cases" 0 63 64 1000 $((size / 2)); do
		rm -rf files
		mkdir -p "files/.build-id/${id:0:2}"
		for name in files/{cases,"$id".{elf,debug},".build-id/${id:0:2}/${id:2}"{,.debug}}; do
			if [[ $make == [0-9]* ]]; then head -c "$make" "$binary" >"$name"; else $make "$name"; fi
		done
		timeout 60 "$UNSPOOL" unwind "$dump" -f folded --no-inline --binaries files --store files \
			--binaries "${binary%/*}" -o got
		diff right got
	done
}

@test "a cut binary is named as the cause" {
	mkdir files
	head -c 100000 "$binary" >files/cases
	run "$UNSPOOL" unwind "$dump" --binaries files -o out
	assert_contains "$output" "files/cases: a truncated ELF file"
}

@test "a rule that never reads its return address makes up no frames" {
	mkdir files
	printf '%s\n' .globl\ _start _start: .cfi_startproc '.cfi_same_value rip' nop nop .cfi_endproc |
		llvm-mc -triple x86_64 -filetype obj -o endless.o
	ld.lld --build-id -Ttext 0x10000 -z separate-code -o files/endless endless.o
	echo "10000-11000 r-xp 1000 endless" >files/maps.txt
	printf 'rip: 10001\nrsp: 70000\n' >files/regs.txt
	head -c 64 /dev/zero >files/stack.data
	"$UNSPOOL" unwind files -f jsonl -o out
	assert_equal "$(jq -r '"\(.stop) \(.frames | length)"' out)" "no_progress 1"
}

@test "an input that shrinks while it is mapped is an error" {
	local pid status=0
	zstd -qd "$TESTDATA/core/kernel.zst" -o shrinking
	mkfifo out
	# It maps the input, and then waits for a reader of its output.
	"$UNSPOOL" pack shrinking -o out 2>log 3>&- &
	pid=$!
	until grep -q shrinking "/proc/$pid/maps"; do kill -0 $pid; done
	: >shrinking
	cat <>out >/dev/null 3>&- &
	wait $pid || status=$?
	kill $!
	assert_equal $status 1
	assert_contains "$(<log)" "/shrinking was cut short"
}

@test "a bus error leaves no temporary output" {
	local status=0
	mkfifo in
	mkdir folder
	"$UNSPOOL" unwind in -o folder/out 3>&- &
	# The output is open by the time that the input is.
	{
		[[ -n $(ls -A folder) ]]
		kill -BUS $!
		wait $! || status=$?
	} >in
	assert_equal "$status $(ls -A folder)" "1 "
}

@test "a chunk, record or carried file past its limit is refused" {
	extreme chunk
	run -3 "$UNSPOOL" unwind chunk.spool
	assert_contains "$output" "past the limit of 64 MiB"
	extreme record
	run -3 "$UNSPOOL" unwind record.spool
	assert_contains "$output" "malformed record"
	extreme attachment
	run "$UNSPOOL" unwind attachment.spool
	assert_contains "$output" "the copy in the recording is damaged"
}

# bats test_tags=slow
@test "a stack ends at the limit of frames, and says so" {
	extreme frames
	"$UNSPOOL" unwind frames.spool -f folded -o out
	assert_contains "$(head -c 100 out)" "depth"
	assert_equal "$(tr ';' '\n' <out | tail -n +3 | wc -l)" 1048576
}

@test "recorded paths and names lead no output out of its folder" {
	mkdir -p a/b/c/d/e/f/in
	cd a/b/c/d/e/f
	(cd in && extreme paths)
	"$UNSPOOL" pack in/paths.spool --binaries "${binary%/*}" --store store -o /dev/null
	"$UNSPOOL" batch in -o out
	[[ -e store/$(build_id "$binary").tables ]]
	assert_equal "$(find "$BATS_TEST_TMPDIR" -name '*escaped*' -o -type f ! -path "$PWD/*/*")" ""
}
