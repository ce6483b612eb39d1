#!/usr/bin/env bats
# Records the programs of testdata/programs, and checks their stacks against their structure.

load ../live

# check SOURCE [COMPILER_FLAG]...
check() {
	compile program "$@"
	record -- ./program
	assert_program stacks "$1"
}

@test "a chain with an inlined call" {
	check chain.c
	assert_all stacks 'leaf == "inner"' 'user_frames[:3] | map([.method, .inlined])
		== [["regs", null], ["cfi", true], ["cfi", null]]'
}

@test "only the system's DWARF is kept inflated, and a damaged copy changes nothing" {
	local id kept
	id=$(build_id "$(gcc -print-file-name=libc.so.6)")
	[[ -e /usr/lib/debug/.build-id/${id:0:2}/${id:2}.debug ]] || unavailable "libc6-dbg is not installed"
	compile program chain.c -gz -g3 "-Da_private_name=$(seq -s_ 20000)" # large enough to be kept
	export XDG_CACHE_HOME=/dev/null
	record -- ./program
	"$UNSPOOL" unwind out.spool --vars -o first
	grep -q 'libc_start_call_main.h:[1-9]' first

	export XDG_CACHE_HOME=$PWD/cache
	(ulimit -f 1 && "$UNSPOOL" unwind out.spool --vars) | cmp first -
	mkdir -p cache/unspool
	touch -d '8 days ago' cache/unspool/{debug-section-unused,notes}
	"$UNSPOOL" unwind out.spool --vars | cmp first -
	[[ ! -e cache/unspool/debug-section-unused && -e cache/unspool/notes ]]
	run -1 grep -rq a_private_name cache
	kept=$(grep -l __libc_start_call_main cache/unspool/debug-section-*)
	assert_equal "$(stat -c %a "$kept")" 600
	cp -p "$kept" sound
	"$UNSPOOL" unwind out.spool --vars | cmp first -
	[[ ! $kept -nt sound ]]
	for damage in "sed -i s/argc/cgra/g" "truncate -s 100000" "truncate -s 0"; do
		$damage "$kept"
		"$UNSPOOL" unwind out.spool --vars | cmp first -
		cmp sound "$kept"
	done

	mkdir other
	chown 65534 other
	XDG_CACHE_HOME=$PWD/other/.cache "$UNSPOOL" unwind out.spool --vars | cmp first -
	[[ ! -e other/.cache ]]

	rm "$kept"
	truncate -s 256M cache/unspool/debug-section-large
	"$UNSPOOL" unwind out.spool --vars | cmp first -
	[[ ! -e $kept ]]
}

@test "the chain at -O0, and with frame pointers" {
	check chain.c -O0
	check chain.c -fno-omit-frame-pointer
}

@test "the chain at a fixed address" {
	check chain.c -no-pie
	assert_all stacks 'leaf == "inner"' 'user_frames[0] | .pc == .address'
}

@test "the chain without .eh_frame_hdr, static and dynamic" {
	check chain.c -static -Wl,--no-eh-frame-hdr
	check chain.c -Wl,--no-eh-frame-hdr
}

@test "the chain from clang and lld" {
	require_program clang
	require_program ld.lld
	TEST_CC=clang check chain.c -fuse-ld=lld
}

@test "a stripped program unwinds whole, without names" {
	compile program chain.c -s
	record -- ./program
	assert_all stacks 'user_frames[:3] | map(.module // "" | endswith("/program")) == [true, true, true]
		and length == 3' '.stop == "root" and leaf == null'
}

@test "threads, with their names" {
	check threads.c
	assert_all stacks 'leaf == "second" or leaf == "third"' '.comm == leaf and .tid != .pid'
}

@test "a signal handler" {
	check signal.c
	assert_all stacks 'leaf == "handling"' 'frame("interrupted").method == "signal"'
}

@test "calls into the vDSO" {
	compile program vdso.c
	record -- ./program
	assert_all stacks 'user_frames[0].module == "[vdso]"' \
		'.stop == "root" and (call_path | contains(";main;ask_time;"))'
}

@test "a sample in the kernel has both of its stacks" {
	compile program syscalls.c
	record -- ./program
	assert_all stacks 'any(.frames[]?; .function == "do_syscall_64") and leaf == "syscall"' \
		'.frames[0].method == "kernel" and .stop == "root"
		and (call_path | endswith(";main;ask_kernel;syscall"))'
}

@test "a 170 KiB stack on a second thread" {
	check deep.c
}

@test "a stack longer than --stack-size says that it was cut" {
	compile program deep.c
	record --stack-size 16384 -- ./program
	assert_stacks stacks bottom '(descend;){40,60}bottom' stack_cut
}

@test "a stack under an untouched array" {
	check hole.c
}

@test "a realigned frame" {
	check realigned.c
}

@test "a call as the last instruction" {
	check noreturn.c
}

@test "C++ names" {
	check names.cc
}

@test "two libraries that take turns at one address" {
	compile a.so plugin.c -shared -fPIC -DWORK=in_a -DPADDING=200
	compile b.so plugin.c -shared -fPIC -DWORK=in_b -DPADDING=400
	compile program plugins.c
	record -- ./program ./a.so ./b.so ./a.so
	assert_program stacks plugins.c
	assert_equal "$(query stacks 'map(leaf | select(. == "in_a" or . == "in_b"))[]' | uniq | xargs)" \
		"in_a in_b in_a"
}

@test "fork, then exec of another program at the same address" {
	compile forks forks.c -no-pie
	compile chain chain.c -no-pie
	record -- ./forks ./chain
	assert_program stacks forks.c
	assert_program stacks chain.c
	assert_all stacks 'leaf == "inner"' '.comm == "chain"'
}

@test "the demo shows Python and a crash's variables, and stored ones without privileges" {
	mkdir build
	ln -s "$UNSPOOL" "$RECORD" build
	BUILD=build run -0 "$TESTDATA/demo.sh"
	assert_contains "$output" " number_in"
	assert_contains "$output" 'arg note: const char * = '
	grep -q '"deflate"' build/demo/python.html
	BUILD=build run -0 setpriv --bounding-set -all "$TESTDATA/demo.sh"
	assert_contains "$output" "these are stored dumps"
	assert_contains "$output" "arg waits"
}
