#!/usr/bin/env bats
# Recordings that need none of the files that they were made from.
# shellcheck disable=SC2154,SC2016

load ../live

setup_file() {
	compile "$BIN/steered" "$PROGRAMS/steered.c" -I"$ROOT"
}

# build_plugins [FLAG]...
build_plugins() {
	compile plugins plugins.c "$@"
	compile a.so plugin.c -shared -fPIC -DWORK=in_a "$@"
	compile b.so plugin.c -shared -fPIC -DWORK=in_b -DPADDING=4000 "$@"
}

# record_plugins [OPTION]...
record_plugins() {
	"$RECORD" -o out.spool "$@" -- ./plugins ./a.so ./b.so
}

# unwind_alone SPOOL [OPTION]...: sees none of this machine's files.
unwind_alone() {
	mkdir -p nothing
	"$UNSPOOL" unwind -f jsonl --symfs nothing "$@" >stacks
}

# The recording may be unfinished, which unspool's status tells.
has_stacks_in() {
	unwind_alone out.spool || true
	assert_stacks stacks "$1" "$MAIN;(run_plugin;)?plugin_main;$1"
}

@test "the program and its libraries can be deleted or overwritten, with or without build IDs" {
	for style in sha1 none; do
		build_plugins -Wl,--build-id=$style
		record_plugins
		cp b.so a.so
		rm plugins b.so
		replay out.spool
		assert_program stacks plugins.c
		unwind_alone out.spool
		assert_program stacks plugins.c
	done
}

@test "--embed full keeps lines too, and works through a pipe" {
	build_plugins
	"$RECORD" --embed full -o - -- ./plugins ./a.so ./b.so | cat >out.spool
	rm plugins a.so b.so
	unwind_alone out.spool
	assert_program stacks plugins.c
	assert_all stacks 'leaf == "in_a"' 'frame("plugin_main").file | endswith("plugin.c")'
}

@test "with --embed none, another build is a mismatch that names both IDs" {
	build_plugins
	record_plugins --embed none
	recorded=$(build_id a.so)
	cp b.so a.so
	run -0 "$UNSPOOL" unwind -f jsonl -o stacks out.spool
	assert_contains "$output" "$recorded"
	assert_contains "$output" "$(build_id b.so)"
	assert_all stacks 'user_frames[0].module // "" | endswith("/a.so")' \
		'.stop == "module_mismatch" and leaf == null'
}

@test "a library replaced in mid-recording, by rename or by cp, keeps both builds' names" {
	for replace in mv cp; do
		build_plugins
		start_recorder -- sh -c './plugins ./a.so; touch waiting; while [ -e waiting ]; do sleep 0.1; done
			./plugins ./a.so'
		eventually has_stacks_in in_a
		eventually test -e waiting
		$replace b.so a.so
		rm waiting
		wait "$recorder"
		rm -f plugins a.so b.so
		unwind_alone out.spool
		assert_program stacks plugins.c
		rm out.spool
	done
}

@test "a library overwritten before its first sample is named, and never mistaken" {
	build_plugins
	recorded=$(build_id a.so)
	start_target
	tell "load $PWD/a.so"
	start_recorder -p "$target"
	head -c 4096 /dev/zero >>a.so
	tell call
	stop_recorder INT
	assert_equal "$status" 0
	grep "cannot embed $PWD/a.so: it was overwritten.*$recorded" log
	unwind_alone out.spool
	assert_all stacks 'user_frames[0].module // "" | endswith("/a.so")' '.stop == "module_missing"'
}

@test "the tables are in the file before the recorder is killed" {
	build_plugins
	start_target
	start_recorder -p "$target"
	tell "load $PWD/a.so" call
	eventually has_stacks_in in_a
	stop_recorder KILL
	has_stacks_in in_a
}

@test "each piece stands alone, though the library was deleted before it began" {
	build_plugins
	start_target
	tell "load $PWD/a.so"
	first_file=out.00000001.spool start_recorder -p "$target" --rotate 300ms
	rm a.so
	tell call work call
	stop_recorder INT
	found=0
	for piece in out.*.spool; do
		unwind_alone "$piece"
		run -1 grep -q module_missing stacks
		! grep -q '"in_a"' stacks || found=$((found + 1))
	done
	((found >= 2))
}

@test "copies don't count toward the size of a piece" {
	build_plugins
	"$RECORD" -F 99 -o out.spool --embed full --rotate 200K -- timeout 60 sh -c './plugins ./a.so
		until [ "$(cat out.* | wc -c)" -gt 204800 ]; do sleep 0.05; done; ./plugins ./b.so'
	assert_equal "$(echo out.*)" out.00000001.spool
}

@test "a container's files outlive it" {
	build_plugins
	mkdir root
	"$RECORD" -o out.spool -- unshare --mount --pid --fork sh -c \
		'mount -t tmpfs none root && cp plugins a.so b.so root && cd root && ./plugins ./a.so ./b.so ./a.so ./b.so ./a.so ./b.so'
	unwind_alone out.spool
	assert_program stacks plugins.c
}

@test "Go" {
	require_program go
	go build -ldflags=-s -o program "$PROGRAMS/busy.go"
	"$RECORD" -o out.spool -- ./program
	rm program
	unwind_alone out.spool
	assert_stacks stacks main.inner 'runtime.goexit;.*main.repeat;main.compute;main.inlined;main.inner'
}

@test "musl" {
	require_program musl-gcc
	TEST_CC=musl-gcc compile program chain.c
	"$RECORD" -o out.spool -- ./program
	rm program
	unwind_alone out.spool
	assert_stacks stacks inner '([^;]*;){1,4}main;outer;inner'
}

@test "recorders share a store, which keeps private files private and follows no link" {
	local recorders=()
	build_plugins
	chmod 700 a.so
	entry=store/$(build_id a.so).tables
	mkdir store
	ln -s "$PWD/planted" "$entry"
	for name in 1 2 3; do
		"$RECORD" -o $name.spool --store store -- ./plugins ./a.so ./b.so 3>&- &
		recorders+=($!)
	done
	for pid in "${recorders[@]}"; do
		wait "$pid"
	done
	rm plugins a.so b.so
	[[ ! -e planted ]]
	assert_equal "$(stat -c %a "$entry")" 600
	assert_equal "$(find store -name '.unspool-*')" ''
	for name in 1 2 3; do
		unwind_alone $name.spool --store store
		assert_program stacks plugins.c
	done
	unwind_alone 1.spool
	run -1 grep -q in_a stacks
}

@test "bad choices are refused" {
	run -125 "$RECORD" --embed some true
	assert_contains "$output" 'tables, full or none'
	run -125 "$RECORD" --embed none --store store true
	assert_contains "$output" 'nothing to put'
	touch file
	run -125 "$RECORD" --store file true
	assert_contains "$output" 'cannot use file as a store'
}

@test "--embed full and batch take in dwz's supplements and split DWARF" {
	require_program dwz
	for form in dwz dwz-5 dwo dwp; do
		echo $form
		mkdir -p "$BATS_TEST_TMPDIR/$form/archive"
		cd "$BATS_TEST_TMPDIR/$form" || return
		case $form in
		dwz*)
			compile program chain.c && cp program twin
			dwz ${form#dwz} -m "$PWD/part" program twin
			;;
		dwo) compile chain.o chain.c -c -gsplit-dwarf && compile program chain.o ;;
		dwp)
			compile chain.o chain.c -c -gsplit-dwarf -gdwarf-4 && compile program chain.o
			llvm-dwp -o program.dwp chain.dwo && rm chain.dwo
			;;
		esac
		"$RECORD" -o archive/dump.spool -- ./program
		"$UNSPOOL" pack archive/dump.spool --embed full -o full.spool
		"$UNSPOOL" batch archive -o out -f text
		grep -q ' middle at ' out/results/*
		rm -f part chain.dwo program.dwp
		"$UNSPOOL" batch archive -o out -f text
		run -1 grep -q ' middle at ' out/results/*
		rm program
		"$UNSPOOL" unwind full.spool -f jsonl -o stacks
		assert_all stacks 'leaf == "inner"' 'frame("middle").inlined'
	done
}
