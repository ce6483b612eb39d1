#!/usr/bin/env bats
# Rotation, slow readers and the status line.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load ../live

setup_file() {
	cd "$BIN" || return
	compile steered "$PROGRAMS/steered.c" -I"$ROOT"
}

@test "each piece stands alone, and together they hold every sample once" {
	local piece total=0
	printf 'work\nwork\n' | "$RECORD" -o out.spool --rotate 200ms -- "$BIN/steered" 2>log
	[[ -e out.00000001.spool && -e out.00000004.spool && ! -e out.spool ]]
	for piece in out.*.spool; do
		assert_equal "$(stat -c %a "$piece")" 600
		"$UNSPOOL" unwind -f jsonl "$piece" >>stacks
		total=$((total + $("$UNSPOOL" info --json "$piece" | jq .samples)))
	done
	assert_contains "$(<log)" " $total samples, 0 lost"
	assert_stacks stacks work "$MAIN;work"
	assert_equal "$(query stacks 'map(.time_ns) | . == unique')" true
	assert_all stacks ".frames[0] | $(in_kernel_image)" '.frames[0].function'
	assert_all stacks 'leaf == "work"' '.comm == "steered"'
	assert_all stacks 'user_frames[0].module == "[vdso]"' '.stop == "root"'
}

@test "each piece names generated code" {
	local piece
	compile tiny_jit "$PROGRAMS/tiny_jit.c" -I"$ROOT" -D_GNU_SOURCE -O0 \
		-DROUNDS=200000000
	"$RECORD" -o out.spool --rotate 100ms -- unshare --mount --pid --fork \
		sh -c 'mount --bind . /tmp && cd /tmp && ./tiny_jit dump'
	rm jit-*.dump
	[[ -e out.00000003.spool ]]
	for piece in out.*.spool; do
		"$UNSPOOL" unwind -f jsonl --binaries . "$piece" >>stacks
	done
	assert_stacks stacks second_callback "$MAIN;run;second outer;inner;second_callback"
}

@test "a piece ends once it has reached its size" {
	printf 'work\nwork\nwork\n' | "$RECORD" -o out --rotate 8K -- "$BIN/steered"
	(($(stat -c %s out.00000001) >= 8192 && $(stat -c %s out.00000002) >= 8192))
	"$UNSPOOL" unwind out.00000002 >/dev/null
}

@test "a restart goes on counting, and --keep removes only what this run wrote" {
	echo earlier | tee out.00000007.spool >out.00000041.spool.gz
	start_target
	first_file=out.00000042.spool start_recorder --rotate 100ms --keep 3 -p "$target"
	echo mine >mine
	mv mine out.00000042.spool
	eventually compgen -G 'out.0000005?.spool'
	stop_recorder TERM
	assert_equal "$(cat out.00000007.spool out.00000041.spool.gz out.00000042.spool | xargs)" \
		"earlier earlier mine"
	assert_equal "$(find . -name 'out.*' | wc -l)" 6
	assert_contains "$(<log)" "2 earlier pieces are left alone"
	assert_contains "$(<log)" "--keep removed"
}

@test "5m is a time, 5M is a size, and what is unclear is refused" {
	run -0 "$RECORD" --rotate 5m true
	assert_contains "$output" "every 300 s"
	run -0 "$RECORD" --rotate 5M true
	assert_contains "$output" "each 5 MiB"
	run -0 "$RECORD" --rotate 5mb true
	assert_contains "$output" "each 5 MiB"
	run -125 "$RECORD" --rotate 5000 true
	assert_contains "$output" "--rotate takes a size"
	run -125 "$RECORD" --keep 2 true
	assert_contains "$output" "needs --rotate"
	run -125 "$RECORD" --rotate 1h --keep 0 true
	run -125 "$RECORD" --rotate 1h -o - true
	assert_contains "$output" "name a file"
}

@test "while a reader stalls, samples are counted as lost" {
	printf 'work\nwork\nwork\n' >script
	"$RECORD" -o - -F 9999 --stack-size 16K --buffer-size 1M -- \
		sh -c '"$0" <script; touch over' "$BIN/steered" 2>log |
		{
			eventually test -e over
			cat >out.spool
		}
	(($(counted lost) > 1000))
	assert_contains "$(<log)" "$(counted samples) samples, $(counted lost) lost"
	replay out.spool
	assert_stacks stacks work "$MAIN;work"
}

@test "a signal ends the wait for a reader that never reads" {
	start_target
	mkfifo pipe
	exec {pipe}<>pipe
	dd if=/dev/zero of=pipe bs=4096 oflag=nonblock 2>/dev/null || true
	"$RECORD" -o - -p "$target" >pipe 2>log 3>&- &
	recorder=$!
	eventually sh -c 'ls -l "/proc/$0/fd" | grep -q perf_event' "$recorder"
	stop_recorder TERM
	assert_equal "$status" 125
	assert_contains "$(<log)" "gave up waiting for the reader of standard output"
}

@test "the status line is for a terminal only, and leaves it to a command that prints there" {
	local line=$'\r0:00:00  '
	require_program script
	TERM=xterm script -qec '"$RECORD" -d 1 sleep 9 >/dev/null' shown </dev/null
	TERM=xterm script -qec '"$RECORD" -d 1 sleep 9' shared </dev/null
	TERM=xterm "$RECORD" -d 1 sleep 9 >/dev/null 2>plain
	assert_contains "$(<shown)" "$line"
	[[ $(cat shared plain) != *"$line"* ]]
}
