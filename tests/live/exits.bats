#!/usr/bin/env bats
# Calls are timed by probes on their exits, however a function is left.
# shellcheck disable=SC2016,SC2154

load ../live
load ../exits

setup_file() {
	cd "$BIN" || return
	compile exits "$PROGRAMS/exits.c"
}

setup() {
	setup_live
	cp "$BIN/exits" .
}

# time_calls ARGUMENT...: leaves the samples in the file `stacks`, and what was printed in `truth`.
time_calls() {
	rm -f unspool.spool
	"$RECORD" --returns "$@" >truth 2>log || fail "$(<log)"
	"$UNSPOOL" unwind unspool.spool -f jsonl -o stacks
}

# check_guarded PROGRAM PATTERN...
check_guarded() {
	local pattern events=()
	for pattern in "${@:2}"; do
		events+=(-e "uprobe:$1:$pattern")
	done
	time_calls "${events[@]}" "$1"
	assert_equal "$(<truth)" "$(printf '%s\n' 100 201 102 203 104 205)"
	assert_guarded
}

@test "tail calls, switches, cold parts, loops and coroutines, as each compiler builds them" {
	local build
	for build in gcc 'gcc -O0' 'gcc -fno-plt -fcf-protection -Os' 'gcc -static' 'clang -fuse-ld=lld' \
		'gcc -fno-asynchronous-unwind-tables -g0 -fuse-ld=mold'; do
		echo "$build"
		# shellcheck disable=SC2086
		TEST_CC=${build%% *} compile exits "$PROGRAMS/exits.c" ${build#"${build%% *}"}
		time_calls -e 'uprobe:./exits:by_*' ./exits
		assert_every_exit truth
	done
}

@test "no probe is set on data, and a call that never returns gets no other's result" {
	local compiler
	for compiler in gcc clang; do
		TEST_CC=$compiler compile decoys "$PROGRAMS/decoys.c" -fno-pie -no-pie
		time_calls -e 'uprobe:./decoys:odd_*' -e 'uprobe:./decoys:[ak]*_*' ./decoys
		assert_equal "$(<truth)" 'c3 c3 c3 c3 c3 c3'
		assert_equal "$(query stacks 'map(select(.event | contains(":odd_"))) | group_by(.event)
			| map(map(.unreturned // .returned)) | [length, unique[]]')" '[3,[true,"0x66"]]'
		assert_equal "$(query stacks 'map(select(.event | contains(":all_")).returned) | [length, unique[]]')" \
			'[5,"0xc3"]'
	done
}

@test "functions that call each other in turn all end at the last one's return" {
	time_calls -e uprobe:./exits:by_turns ./exits turns 200
	assert_equal "$(query stacks 'map(.returned) | [length, unique[]]')" '[101,"0x3c"]'
	time_calls -e uprobe:./exits:by_turns -e uprobe:./exits:odd -e uprobe:exits:odd ./exits turns 5
	assert_equal "$(query stacks 'map(.returned) | [length, unique[]]')" '[9,"0x3d"]'
	assert_equal "$(query stacks 'map(select(.event | contains("/")).duration_ns) | . == sort and .[0] > 1e6')" true
}

@test "every call of a deep recursion is timed" {
	run -0 "$RECORD" --returns -e uprobe:./exits:descend --buffer-size 256M ./exits descend 5000
	assert_contains "$output" " 5000 samples, 0 lost"
	"$UNSPOOL" top unspool.spool --json --by returned -n 0 >results
	assert_equal "$(jq -c '.events[0].rows | [length, all(.count == 1 and .max_ns > 0)]' results)" '[5000,true]'
}

@test "a return that no probe could see gives no duration, and the next ones have a probe" {
	time_calls -e uprobe:./exits:compare ./exits sort 25
	assert_equal "$(query stacks '[length, (.[0] | .duration_ns, .unreturned)]')" '[25,null,null]'
	assert_equal "$(query stacks '.[-5:] | map([.returned, .duration_ns > 1e6]) | unique')" '[["0x2",true]]'
	assert_contains "$(<log)" "could not be timed"
	run -0 "$RECORD" --min-duration 10s -e uprobe:./exits:compare ./exits sort 1
	assert_contains "$output" " 0 samples"
}

@test "a busy callee is soon left alone, and the calls are still timed" {
	time_calls -e uprobe:./exits:beside_busy ./exits busy 20
	assert_equal "$(query stacks 'map(.returned) | [length, unique[]]')" '[20,"0x7"]'
	grep -x '[0-9]*' log | awk 'NR == 1 { first = $1 } $1 > most { most = $1 } END { exit most < 5 * first }'
}

@test "C++: exceptions pass through, and handlers return" {
	compile exits "$PROGRAMS/exits.cc"
	check_guarded ./exits shop::work shop::guard
}

@test "Rust: panics pass through" {
	require_program rustc
	rustc -O -o exits "$PROGRAMS/exits.rs"
	check_guarded ./exits exits::work exits::guard
}

@test "Go: stacks move, goroutines change threads, and panics are recovered" {
	require_program go
	GOCACHE=$BATS_RUN_TMPDIR/go-cache go build -o app "$PROGRAMS/exits.go"
	check_guarded ./app main.work main.guard
}

@test "Ada: exceptions pass through" {
	require_program gnatmake
	gnatmake -q -O1 -o app "$PROGRAMS/exits.adb"
	check_guarded ./app '*__work*' '*__guard*'
}

@test "LuaJIT: errors pass through, and coroutines resume" {
	require_program luajit
	cat >guarded.lua <<-'END'
		local function work(digit) return digit % 2 == 0 and 100 + digit or error("odd") end
		local turns = coroutine.wrap(function()
			for number = 0, 5 do coroutine.yield(pcall(string.gsub, number, ".", work) and "even" or "odd") end
		end)
		for _ = 0, 5 do io.write(turns(), " ") end
		work(1)
	END
	run -1 --separate-stderr "$RECORD" --returns -e 'uprobe:luajit:lua_*call' luajit guarded.lua
	assert_equal "$output" 'even odd even odd even odd '
	"$UNSPOOL" unwind unspool.spool -f jsonl -o stacks
	assert_equal "$(query stacks 'map("\(.event) \(.returned)")[]')" $'uprobe:luajit:lua_pcall 0x2\nuprobe:luajit:lua_cpcall 0x0'
}

@test "each function that a pattern matches is an event" {
	compile exits "$PROGRAMS/exits.cc"
	time_calls -e 'uprobe:./exits:shop::*' -e 'uprobe:./exits:ma[i]n' ./exits
	assert_equal "$("$UNSPOOL" top unspool.spool --json | jq -c '[.events[] | [.event[15:], .samples]] | sort')" \
		'[["main",1],["shop::check(long)",6],["shop::guard(long)",6],["shop::work(long)",6]]'
}
