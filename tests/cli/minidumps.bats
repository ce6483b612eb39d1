#!/usr/bin/env bats
# Minidumps that lldb writes of causes.c, and the same reshaped as other writers have them.

load ../helpers

setup_file() {
	require_program lldb-19
	cd "$BATS_FILE_TMPDIR" || return
	# With lld, code is not at the same offset in the file as in memory.
	compile causes causes.c -fuse-ld=lld
	env -i "$(command -v lldb-19)" -b -o run -k 'process save-core --plugin-name=minidump --style=stack lldb.dmp' \
		-k quit ./causes >lldb.log 2>&1 || true
	[[ -e lldb.dmp ]] || unavailable "lldb may not trace"
}

setup() {
	cd "$BATS_TEST_TMPDIR" || return
	DUMP=$BATS_FILE_TMPDIR/lldb.dmp
}

# reshape CHANGE: writes reshaped.dmp.
reshape() {
	python3 "$ROOT/tests/cli/reshape_minidump.py" "$1" <"$DUMP" >reshaped.dmp
}

assert_threads() {
	"$UNSPOOL" unwind "$1" --vars -o out.jsonl
	assert_stacks out.jsonl store "$MAIN;serve;store"
	assert_equal "$(query out.jsonl 'map([.signal, .stop, any(.frames[]; .function == "wait_forever")])')" \
		'[["SIGSEGV","root",false],[null,"root",true],[null,"root",true]]'
	assert_equal "$(query out.jsonl '.[0] | frame("store").variables[0].value')" 0x18
}

@test "lldb's has every thread, and no fault address" {
	assert_threads "$DUMP"
	assert_equal "$(query out.jsonl '.[0] | [.comm, .fault_address]')" '["causes",null]'
	run -0 "$UNSPOOL" crashes "$DUMP"
	assert_contains "$output" "1  SIGSEGV in store < serve < main"
}

@test "one with only a list of modules, as Crashpad's, unwinds and packs" {
	reshape crashpad
	assert_threads reshaped.dmp
	assert_equal "$(query out.jsonl '.[0] | [.signal_code, .fault_address]')" '["SEGV_MAPERR","0x18"]'
	"$UNSPOOL" pack reshaped.dmp -o packed.spool
	assert_threads packed.spool
}

@test "other systems and machines are refused by name" {
	reshape windows
	run -1 "$UNSPOOL" unwind reshaped.dmp
	assert_contains "$output" "reshaped.dmp: a minidump from Windows"
	reshape mips
	run -1 "$UNSPOOL" unwind reshaped.dmp
	assert_contains "$output" "another kind of processor"
}

@test "a cut one says so, and doesn't hide the rest of a folder" {
	mkdir folder
	cp "$DUMP" folder/whole.dmp
	head -c -2000 "$DUMP" >folder/cut.dmp
	head -c 40 "$DUMP" >folder/stub.dmp
	run -3 "$UNSPOOL" crashes folder
	assert_contains "$output" "the minidump is cut or damaged"
	assert_contains "$output" "2  SIGSEGV in store"
	assert_contains "$output" "1 could not be read"
}

@test "unwind and top take folders" {
	mkdir -p folder/inner
	cp "$DUMP" folder/one
	cp "$DUMP" folder/inner/two.dmp
	echo notes >folder/README
	"$UNSPOOL" unwind folder --signal segv -o out.jsonl
	assert_equal "$(query out.jsonl 'map(leaf)')" '["store","store"]'
	assert_equal "$("$UNSPOOL" top folder --json | jq '.events[0].samples')" 6
}

@test "crashes warns of an output that is named as another format" {
	run -0 "$UNSPOOL" crashes "$DUMP" -o groups.csv
	assert_contains "$output" groups.csv
}
