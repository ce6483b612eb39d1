#!/usr/bin/env bats
# Reads what perf itself records, in each of its forms.

load ../live
load ../travel

setup() {
	setup_live
	require_program perf
	export HOME=$PWD
	unset PERF_BUILDID_DIR
	PERF=(perf record -q -N --no-bpf-event -F 999 -e cpu-clock -o perf.data)
	DWARF=("${PERF[@]}" --call-graph dwarf)
}

# check SOURCE [PERF_OPTION]...
check() {
	compile program "$1"
	"${DWARF[@]}" "${@:2}" -- ./program
	replay perf.data
	assert_program stacks "$1"
}

same_as_perf() {
	"$ROOT/tests/tools/compare_perf.py" "$UNSPOOL" perf.data
}

@test "a file has perf script's frames" {
	check threads.c
	same_as_perf
	check signal.c
}

@test "a compressed file" {
	check threads.c -z
	same_as_perf
}

@test "a folder from --threads, plain and compressed" {
	check threads.c --threads
	assert_equal "$(query stacks 'map(.time_ns) | . == sort')" true
	run -1 "$UNSPOOL" info perf.data/data
	assert_contains "$output" "name its folder"
	tar -czf folder.tgz perf.data
	"$UNSPOOL" unwind folder.tgz -f jsonl | cmp stacks -
	rm -r perf.data
	check threads.c --threads -z
}

@test "what perf archive packs stands in for a program and a debug file that are gone" {
	compile program chain.c -g
	objcopy --only-keep-debug program program.debug
	cp program whole
	perf --buildid-dir "$PWD/cache" record -q -e cpu-clock --call-graph dwarf -- ./program
	PERF_BUILDID_DIR=$PWD/cache perf --buildid-dir "$PWD/cache" archive
	rm -r cache program
	"$UNSPOOL" unwind perf.data --binaries perf.data.tar.bz2 -f jsonl -o stacks
	assert_program stacks chain.c

	# As from perf archive --all.
	tar -cjf all.tar.bz2 perf.data perf.data.tar.bz2
	"$UNSPOOL" unwind all.tar.bz2 -f jsonl | cmp stacks -

	strip -o program.stripped whole
	tar -cf split.tar perf.data program.stripped program.debug
	"$UNSPOOL" unwind split.tar -f jsonl | cmp stacks -
	"$UNSPOOL" unwind perf.data --binaries split.tar -f jsonl | cmp stacks -
}

@test "pipe mode, from standard input and from a file" {
	compile program chain.c
	"${DWARF[@]}" -o - -- ./program | tee perf.data | "$UNSPOOL" unwind - -f jsonl -o piped
	assert_program piped chain.c
	replay perf.data
	cmp piped stacks
}

@test "several events with different fields" {
	check chain.c -e page-faults/period=1,call-graph=no/
	assert_all stacks '.event | startswith("page-faults")' '.weight == 1 and (.frames | length) > 0'
	assert_equal "$(wc -l <stacks)" "$(perf script -i perf.data -G -F tid | wc -l)"
}

@test "each member of a group with :S has perf script's samples and weights" {
	compile program chain.c
	perf record -q -N --no-bpf-event -F 999 -e '{cpu-clock,task-clock,page-faults}:S' \
		--call-graph dwarf -o perf.data -- ./program
	replay perf.data
	assert_program stacks chain.c
	assert_all stacks '.event | startswith("task-clock")' '.weight > 0'
	diff <(perf script -i perf.data -G -F period,event | awk '{ print $1, $2 }' | sort) \
		<(query stacks '.[] | "\(.weight) \(.event):"' | sort)
}

@test "what perf inject has given build IDs" {
	compile program chain.c
	"${DWARF[@]}" -o - -- ./program | perf inject --build-ids -o perf.data
	mkdir moved
	mv program moved/renamed
	replay perf.data --binaries moved
	assert_program stacks chain.c
}

@test "call chains from -g" {
	compile program chain.c -O0
	"${PERF[@]}" -g -- ./program
	replay perf.data
	assert_all stacks 'leaf == "inner"' '(call_path | endswith(";main;outer;middle;inner"))
		and all(user_frames[]; .method == "recorded")'
	same_as_perf
}

@test "a killed recorder's samples" {
	compile program chain.c
	# A small buffer makes perf write as it goes. The shell's parent is perf.
	# shellcheck disable=SC2016
	run -137 "${DWARF[@]}" -m 16 -- sh -c './program; kill -KILL $PPID'
	run -3 replay perf.data
	assert_contains "$output" "perf was killed"
	assert_program stacks chain.c
}

@test "a cut file's samples" {
	# perf writes one CPU's buffer after another, and the maps must be in the half that stays.
	taskset -cp "$(first_cpu)" $BASHPID
	check chain.c
	truncate -s $(($(stat -c %s perf.data) / 2)) perf.data
	run -3 replay perf.data
	assert_contains "$output" "is cut at byte"
	assert_program stacks chain.c
}

@test "a 32-bit process beside a 64-bit one" {
	require_x86_64
	compile program chain.c
	cat >old.s <<-'EOF'
		.globl _start
		_start: mov $100000000, %ecx
		1: dec %ecx
		jnz 1b
		mov $1, %eax
		xor %ebx, %ebx
		int $0x80
	EOF
	compile old old.s -m32 -static -nostdlib
	./old || unavailable "this kernel runs no 32-bit programs"
	"${DWARF[@]}" --all-user -- sh -c './old; ./program'
	replay perf.data
	assert_all stacks '.comm == "old"' '.stop == "root" and call_path == "_start"'
	assert_program stacks chain.c
}

@test "this machine's vDSO is used only if the recording is of this boot" {
	compile program vdso.c
	"${DWARF[@]}" -z -- ./program
	replay perf.data
	assert_all stacks 'user_frames[0].module == "[vdso]"' '.stop == "root"'
	touch -d 2001-01-01 perf.data
	replay perf.data
	assert_all stacks 'user_frames[0].module == "[vdso]"' '.stop == "module_missing"'
}

@test "kernel functions are named only for the recorded kernel" {
	compile program syscalls.c
	"${DWARF[@]}" -z -- ./program
	replay perf.data
	assert_all stacks "leaf == \"syscall\" and (.frames[1] | $(in_kernel_image))" '.frames[1].function'
	unshare --uts sh -c 'hostname elsewhere && exec "$@"' sh "${DWARF[@]}" -z -- ./program
	replay perf.data
	assert_all stacks ".frames[0] | $(in_kernel_image)" '.frames[0].function == null'
}

@test "a deleted program is found in the build-ID cache" {
	check chain.c
	perf --buildid-dir "$PWD/cache" buildid-cache --add program
	rm program
	PERF_BUILDID_DIR=$PWD/cache replay perf.data
	assert_program stacks chain.c
	mv cache .debug
	replay perf.data
	assert_program stacks chain.c
}

@test "a replaced program without a recorded ID is not used, but its copy is" {
	check chain.c -z
	mkdir saved
	cp program saved
	compile other chain.c -O0
	cp other program
	run -0 replay perf.data
	[[ $output == *"not the file that was mapped"* ]] || fail "$output"
	assert_all stacks 'user_frames[0].module // "" | endswith("/program")' '.stop == "module_mismatch"'
	replay perf.data --binaries saved
	assert_program stacks chain.c
}

@test "a program replaced while perf ran is not used, though perf lists its ID" {
	compile program chain.c
	compile other chain.c -O0
	"${DWARF[@]}" -- sh -c './program; cp other new; mv new program'
	replay perf.data
	assert_all stacks 'user_frames[0].module // "" | endswith("/program")' '.stop == "module_mismatch"'
}

@test "a library named as simpleperf names one in an APK" {
	mkdir -p 'base.apk!/lib' apps
	compile 'base.apk!/lib/x.so' chain.c
	"${DWARF[@]}" -- './base.apk!/lib/x.so'
	mv 'base.apk!/lib' . && rmdir 'base.apk!'
	python3 -c 'import zipfile; zipfile.ZipFile("base.apk", "w").write("lib/x.so")'
	replay perf.data
	assert_program stacks chain.c
	mv base.apk apps
	for folder in apps lib; do
		replay perf.data --binaries $folder
		assert_program stacks chain.c
	done
}

# Each heading, and the frames in our program. Other modules' names depend on debug files.
# Versions of perf differ in their blanks, and in whether an address counts from the file's start.
comparable_lines() {
	grep -E '^\S|/program\)$' | grep -v '@plt\|\[unknown\]' |
		sed -E 's/ +/ /g; s/^\t [0-9a-f]*([0-9a-f]{3}) /\1 /'
}

@test "-f perf-script prints what perf script does" {
	compile program threads.c -O0 -fno-omit-frame-pointer
	"${PERF[@]}" -g -- ./program
	perf script -i perf.data -F +pid --no-inline | comparable_lines >theirs
	"$UNSPOOL" unwind perf.data -f perf-script --no-inline | comparable_lines >ours
	grep -q '/program)$' theirs
	diff theirs ours
}

@test "a debug file alone names a recorded call chain" {
	mkdir debug
	compile framed chain.c -O0 -fuse-ld=lld
	objcopy --only-keep-debug framed debug/framed.debug
	perf record -q -N -g -e cpu-clock -o chain.data ./framed
	rm framed
	"$UNSPOOL" unwind chain.data --binaries debug -f jsonl -o stacks
	assert_all stacks 'leaf == "inner"' 'call_path | test("main;(.*;)?outer;middle;inner$")'
	assert_travels chain.data --binaries debug
}

@test "the kernel's names are kept for the boot, and a damaged copy changes nothing" {
	local kept=cache/unspool/kernel-symbols
	export XDG_CACHE_HOME=$PWD/cache
	perf record -q -N -g -e cpu-clock -o calls.data dd if=/dev/zero of=/dev/null bs=1 count=300000 status=none
	"$UNSPOOL" unwind calls.data -o first
	grep -q ' do_syscall_64\| el0_svc' first
	assert_equal "$(stat -c %a $kept)" 600
	cp -p $kept sound
	"$UNSPOOL" unwind calls.data | cmp first -
	[[ ! $kept -nt sound ]]
	for damage in "sed -i s/syscall/garbled/g" "truncate -s 100000" "truncate -s 0"; do
		$damage $kept
		"$UNSPOOL" unwind calls.data | cmp first -
		cmp sound $kept
	done
	XDG_CACHE_HOME=/dev/null "$UNSPOOL" unwind calls.data | cmp first -
}
