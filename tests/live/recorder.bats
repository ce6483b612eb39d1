#!/usr/bin/env bats
# unspool-record itself: targets, losses, the output file, signals and exit statuses.
# shellcheck disable=SC2016,SC2030,SC2031,SC2154

load ../live

setup_file() {
	cd "$BIN" || return
	compile steered "$PROGRAMS/steered.c" -I"$ROOT"
	compile plugin.so plugin.c -shared -fPIC -DWORK=in_a
	for name in chain deep hole syscalls; do
		compile $name $name.c
	done
}

has_samples() {
	(($(counted samples) > 0))
}

@test "the closing line agrees with the file, which only its owner can read" {
	umask 0
	run -0 "$RECORD" -o out.spool -- "$BIN/chain"
	has_samples
	assert_contains "$output" ": $(counted samples) samples, 0 lost, "
	assert_equal "$(stat -c %a out.spool)" 600
}

@test "the exit status is the command's" {
	run -7 "$RECORD" -- sh -c 'exit 7'
	run -138 "$RECORD" -- sh -c 'kill -USR1 $$'
	run -127 "$RECORD" -- ./absent
	assert_contains "$output" "cannot run ./absent"
	touch plain
	run -126 "$RECORD" -- ./plain
}

@test "the command inherits no blocked signal, descriptor, priority or raised limit" {
	local report='grep -E "^Sig(Blk|Ign)" /proc/self/status; ls /proc/self/fd; ulimit -nl; nice'
	ulimit -Sn 500
	assert_equal "$("$RECORD" -- bash -c "$report")" "$(bash -c "$report")"
}

@test "bad options are refused by name" {
	for option in -F0 -Ffast -F1e9 -d-1 -dnan --stack-size=2M --buffer-size=1 -p1x -p0 -ecpus; do
		run -125 "$RECORD" "$option" -- true
		assert_contains "$output" " takes "
	done
	run -125 "$RECORD" --colour -- true
	assert_contains "$output" "unknown option '--colour'"
	run -125 "$RECORD" -o
	assert_contains "$output" "-o needs a value"
	run -125 "$RECORD"
	assert_contains "$output" "nothing to record"
	run -125 "$RECORD" -p 2147483647
	assert_contains "$output" "there is no process 2147483647"
	[[ ! -e unspool.spool ]]
}

@test "without privileges it says what is needed, and the command does not run" {
	run -125 setpriv --bounding-set=-all --inh-caps=-all "$RECORD" --backend bpf -- touch ran
	assert_contains "$output" CAP_BPF
	[[ ! -e ran && ! -e unspool.spool ]]
}

@test "earlier files are all kept, and a failed start changes nothing" {
	mkdir folder
	echo first >folder/out.old
	echo second >folder/out
	run -127 "$RECORD" -o folder/out -- ./absent
	assert_equal "$(ls -A folder)" $'out\nout.old'
	run -0 "$RECORD" -o folder/out -- true
	assert_contains "$output" "kept as folder/out.old.2"
	assert_equal "$(cat folder/out.old folder/out.old.2)" $'first\nsecond'
}

@test "a symbolic link is not followed" {
	echo precious >file
	ln -s file link
	ln -s absent dangling
	for name in link dangling; do
		run -125 "$RECORD" -o $name -- true
		assert_contains "$output" "symbolic link"
	done
	assert_equal "$(cat file)" precious
	[[ ! -e absent ]]
}

@test "-o - keeps the command's output out of the stream, and refuses a terminal" {
	"$RECORD" -o - -- sh -c 'echo chatter; exec "$0"' "$BIN/chain" 2>log | cat >out.spool
	replay out.spool
	assert_program stacks chain.c
	grep -qx chatter log
	run -125 script -qec "$(printf %q "$RECORD") -o - -- true" /dev/null </dev/null
	assert_contains "$output" "is a terminal"
}

@test "under sudo, the recording is the user's alone" {
	SUDO_UID=12345 SUDO_GID=54321 "$RECORD" -o out.spool -- true
	assert_equal "$(stat -c '%u %g %a' out.spool)" "12345 54321 600"
	"$RECORD" -o plain.spool -- true
	assert_equal "$(stat -c '%u %a' plain.spool)" "0 600"
}

@test "the environment stays out of the file" {
	SECRET=$(long_secret) "$RECORD" -o out.spool -F 5000 -- sh -c '"$0"; "$0"' "$BIN/chain"
	has_samples
	assert_equal "$(zstd -dc out.spool | grep -ac "$(long_secret)")" 0
}

@test "the copy passes holes and reaches the top of a deep stack, or says that it was cut" {
	for name in hole deep; do
		"$RECORD" -o out.spool -- "$BIN/$name"
		replay out.spool
		assert_program stacks $name.c
	done
	"$RECORD" -o out.spool --stack-size 8k -- "$BIN/deep"
	replay out.spool
	assert_stacks stacks bottom '(descend;){20,30}bottom' stack_cut
}

@test "a sample in the kernel has named kernel frames and the whole user stack" {
	"$RECORD" -o out.spool -F 5000 --stack-size 1M -- "$BIN/syscalls"
	replay out.spool
	assert_all stacks 'any(.frames[]?; .function == "do_syscall_64")
		and (call_path | contains("ask_kernel"))' '.stop == "root"'
}

@test "-p covers present and future threads and children, and leaves them running" {
	start_target
	tell thread child
	start_recorder -p "$target"
	tell thread child work
	stop_recorder INT
	assert_equal "$status" 0
	kill -0 "$target"
	replay out.spool
	assert_stacks stacks spin "($THREAD|$MAIN);spin"
	assert_equal "$(query stacks 'map(select(leaf == "spin"))
		| [(map(.pid), map(.tid) | unique | length), (map(.comm) | unique[])]')" '[3,4,"steered"]'
}

@test "-p ends when the process does" {
	start_target
	start_recorder -p "$target"
	kill "$target"
	eventually grep -q "written to out.spool" log
}

@test "-p works when the main thread has exited" {
	start_target
	tell thread leave
	eventually grep -q zombie "/proc/$target/status"
	"$RECORD" -o out.spool -d 0.3 -p "$target"
	replay out.spool
	assert_stacks stacks spin "$THREAD;spin"
}

@test "a deleted library is identified from its mapping" {
	cp "$BIN/plugin.so" gone.so
	start_target
	tell "load $PWD/gone.so"
	rm gone.so
	start_recorder -p "$target"
	tell call
	stop_recorder TERM
	run "$UNSPOOL" info --json out.spool
	assert_contains "$output" "$(readelf -n "$BIN/plugin.so" | sed -n 's/.*Build ID: //p')"
}

@test "inside a PID namespace, processes have the numbers they have there" {
	unshare --pid --fork --mount-proc "$RECORD" -o out.spool -- "$BIN/chain"
	replay out.spool
	assert_program stacks chain.c
	assert_all stacks true '.pid == 2'
}

@test "samples that find the buffer full are counted" {
	start_target
	start_recorder -p "$target" -F 1000 --stack-size 16K --buffer-size 64K
	kill -STOP "$recorder"
	tell work
	kill -CONT "$recorder"
	stop_recorder TERM
	(($(counted samples) < 20 && $(counted lost) > 250))
	assert_contains "$(cat log)" " $(counted lost) lost"
	assert_contains "$(cat log)" "lower -F or --stack-size, or raise --buffer-size"
}

@test "maps are read again after the kernel drops their records" {
	start_target
	taskset -cp "$(taskset -cp $$ | grep -o '[0-9]*$')" "$target"
	start_recorder -p "$target"
	kill -STOP "$recorder"
	tell churn "load $BIN/plugin.so"
	kill -CONT "$recorder"
	tell work call
	stop_recorder TERM
	assert_contains "$(cat log)" "records of maps"
	replay out.spool
	assert_stacks stacks in_a "$MAIN;plugin_main;in_a"
}

@test "-d ends the command, and that is no failure" {
	run -0 "$RECORD" -o out.spool -d 200ms -- sleep 1000
	replay out.spool
}

@test "a signal finishes the file and reaches the command" {
	start_recorder -- sleep 1000
	stop_recorder TERM
	assert_equal "$status" 143
	replay out.spool
}

@test "after kill -9 the file holds what was flushed" {
	start_target
	start_recorder -p "$target"
	tell call "load $BIN/plugin.so" call
	eventually has_samples
	stop_recorder KILL
	run -3 replay out.spool
	assert_all stacks true '.comm == "steered"'
}

@test "a full disk gives an error and a readable file" {
	mkdir small
	run -125 unshare --mount sh -c 'mount -t tmpfs -o size=64k none small
		"$0" --embed none -o small/out.spool -- sh -c "until [ -s log ]; do :; done" 2>log
		status=$?; cp small/out.spool .; exit $status' "$RECORD"
	assert_contains "$(<log)" "No space left on device"
	run -3 replay out.spool
	assert_all stacks true '.comm == "sh"'
}

@test "a reader that goes away is an error, and not a hang" {
	run -125 bash -o pipefail -c '"$0" -o - -- sh -c "until [ -s log ]; do :; done" 2>log |
		head -c 1 >/dev/null' "$RECORD"
	assert_contains "$(<log)" "Broken pipe"
}

@test "when the folder of the pieces goes, none is said to have been written" {
	mkdir pieces
	# The command starts before the first piece is made, which the log then announces.
	run -125 sh -c '"$0" -o pieces/out.spool --rotate 100ms -- sh -c "$1" 2>log' "$RECORD" \
		'until [ -s log ]; do :; done; until rm -rf pieces; do :; done
		until grep -q "runs on" log; do sleep 0.05; done'
	assert_contains "$(<log)" "stopped early"
	[[ $(<log) != *"bytes written to"* ]]
}

@test "a recording that is deleted meanwhile is put back, and one that is renamed is found" {
	run -0 "$RECORD" -o out.spool -- sh -c 'until rm out.spool; do :; done; exec "$0"' "$BIN/chain"
	assert_contains "$output" "put back"
	replay out.spool
	assert_program stacks chain.c

	rm out.spool
	start_recorder -- sleep 1000
	"$RECORD" -o out.spool -- true
	stop_recorder TERM
	assert_contains "$(<log)" "written to $(pwd -P)/out.spool.old"
}

@test "time namespaces change neither waits nor times, for the recorder or the command" {
	local ahead=(unshare --time --fork --monotonic 100000) behind=(unshare --time --fork --monotonic -2)
	local clock=(python3 -c 'import time; print(time.monotonic_ns())') before after options
	for options in '-e offcpu' '--backend perf -e context-switches'; do
		read -ra options <<<"$options"
		before=$("${clock[@]}")
		"${ahead[@]}" "$RECORD" -o 1.spool "${options[@]}" -- sleep 0.1
		"${behind[@]}" "$RECORD" -o 2.spool "${options[@]}" -- sleep 0.1
		"$RECORD" -o 3.spool "${options[@]}" -- "${ahead[@]}" sleep 0.1
		after=$("${clock[@]}")
		for number in 1 2 3; do
			"$UNSPOOL" unwind -f jsonl $number.spool >stacks
			assert_all stacks '.comm == "sleep"' \
				".time_ns > $before and .time_ns < $after and .weight < $((after - before))"
		done
	done
}

@test "at a paranoid level above 2, CAP_PERFMON is not advised" {
	compile restricted "$PROGRAMS/restricted.c"
	echo 3 >level
	run -125 unshare --mount sh -c 'mount --bind level /proc/sys/kernel/perf_event_paranoid &&
		./restricted perf "$0" --backend perf -- true' "$RECORD"
	assert_contains "$output" CAP_SYS_ADMIN
	[[ $output != *CAP_PERFMON* ]]
}
