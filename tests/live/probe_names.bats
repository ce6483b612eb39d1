#!/usr/bin/env bats
# Events as people type them, and what their arguments then are.
# shellcheck disable=SC2034

load ../live

REPLAY_OPTIONS=(--vars --args 6)

setup_file() {
	compile "$BIN/named" "$PROGRAMS/named.cc"
}

setup() {
	setup_live
	cp "$BIN/named" .
}

# hits SYMBOL
hits() {
	record -e "uprobe:./named:$1" -- ./named
	query stacks 'map(leaf | sub("[(].*"; "")) | join(" ")'
}

@test "a function is named as in its source, or by a pattern" {
	assert_equal "$(hits shop::order)" "shop::order shop::order"
	assert_equal "$(hits 'shop::order(int)')" shop::order
	assert_equal "$(hits 'shop::o*')" "shop::open_doors shop::order shop::order"
	assert_equal "$(hits 'ma?n')" main
	run -125 "$RECORD" -e 'uprobe:./named:shop::z*' -- ./named
	assert_contains "$output" "defines no function shop::z*"
}

@test "symbols come from a separate debug file" {
	objcopy --only-keep-debug named named.debug
	objcopy --strip-all --add-gnu-debuglink named.debug named
	assert_equal "$(hits shop::open_doors)" shop::open_doors
}

@test "arguments are typed, wherever the convention puts them" {
	local level
	for level in -O0 -O2; do
		compile named "$PROGRAMS/named.cc" $level
		record -e uprobe:./named:shop::order -- ./named
		assert_equal "$(query stacks '.[1] | user_frames[0].variables | map(.value)[1:] | join("; ")')" \
			'{count = 2, price = <not recorded>}; {counts = {3, 4, 5, 6}}; 7; 8; 9; 10; -11'
	done
}

@test "a pattern of system calls names each, and a string can be for one of them" {
	record -e 'syscall:*' --string 2@syscall:openat -- cat /dev/null
	assert_equal "$(query stacks 'map(select(.strings).event) | unique')" '["syscall:openat"]'
	assert_equal "$(query stacks 'map(select(.strings."2" == "/dev/null")) | length')" 1
	assert_equal "$(query stacks '.[-1].event')" syscall:exit_group
	run -125 "$RECORD" -e 'syscall:zz*' -- true
	run -125 "$RECORD" -e syscall:read --string 2@syscall:write -- true
	assert_contains "$output" "no event"
}

@test "a tracepoint's arguments are its fields" {
	record -e tracepoint:sched:sched_process_exec --string 1 -- sh -c 'exec ./named'
	assert_equal "$(query stacks '.[-1] | "\(.strings."1") \(.args[1])"')" \
		"./named $(printf 0x%x "$(query stacks '.[-1].pid')")"
}
