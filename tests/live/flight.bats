#!/usr/bin/env bats
# Recording for ever: a bound on the disk, ending a piece on request, and finding a date in the pieces.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load ../live

setup_file() {
	compile "$BIN/timed" "$PROGRAMS/timed.c"
}

setup() {
	setup_live
	cp "$BIN/timed" .
}

# A shell that opens the file named by each line that it is told.
start_opener() {
	start_target sh -c 'while read -r name; do true <"$name"; echo; done 2>/dev/null'
	tell /
	start_recorder -p "$target" -e syscall:openat --string 2 "$@"
}

opened() {
	"$UNSPOOL" unwind -f jsonl "$@" | jq -r '.strings."2" | select(startswith("/no-"))' | paste -s -d ' '
}

@test "SIGUSR2 ends a piece, and dates select across pieces" {
	local dates=() number
	first_file=out.00000001.spool start_opener --rotate 1h
	for number in 1 2 3; do
		dates+=("$(date -u +%FT%T.%NZ)")
		tell /no-$number
		kill -USR2 "$recorder"
		eventually test -e out.0000000$((number + 1)).spool
		assert_equal "$(opened out.0000000$number.spool)" /no-$number
	done
	stop_recorder TERM
	assert_equal "$status $(opened out.*.spool --since "${dates[1]}")" '0 /no-2 /no-3'
	assert_equal "$(TZ=XYZ-9 opened out.*.spool --until "$(TZ=XYZ-9 date -d "${dates[2]}" '+%F %T.%N')")" '/no-1 /no-2'
	assert_equal "$(opened out.*.spool --since '1 h ago' --until "@$(date -d "${dates[1]}" +%s.%N)")" /no-1
	"$UNSPOOL" trim out.*.spool --since "${dates[1]}" -o cut.spool
	assert_equal "$("$UNSPOOL" info out.*.spool --json | jq -c --arg date "${dates[0]}" '[.pieces, .start > $date]')" '[4,true]'
	"$UNSPOOL" unwind out.*.spool --since "${dates[1]}" -f jsonl -o expected
	"$UNSPOOL" unwind cut.spool -f jsonl -o actual
	assert_equal "$(query actual 'map([.wall_time, call_path])')" "$(query expected 'map([.wall_time, call_path])')"
}

@test "without pieces, SIGUSR2 ends nothing" {
	start_opener
	kill -USR2 "$recorder"
	tell /no-1
	stop_recorder TERM
	assert_equal "$status $(opened out.spool)" '0 /no-1'
}

@test "--keep-size holds across restarts, and removes only pieces" {
	local run
	echo notes >out.00000001.spool
	head -c 900000 /dev/zero >out.00000002.spool.gz
	for run in {1..6}; do
		"$RECORD" -o out.spool --rotate 100ms --keep-size 1M -- sh -c './timed >/dev/null; sleep 0.2; ./timed >/dev/null'
		(($(cat out.*.spool | wc -c) <= 1048576 + 6))
	done
	(($(cat out.*.spool | wc -c) > 500000))
	[[ ! -e out.00000003.spool && -e out.00000002.spool.gz && $(<out.00000001.spool) == notes ]]
	rm out.00000001.spool
	"$UNSPOOL" info out.*.spool
}

@test "systemd accepts the unit, and the recorder its options" {
	local words
	require_program systemd-analyze
	make -s -C "$ROOT" BUILD="${BUILD:-build}" PREFIX="$PWD/usr" install-recorder
	run -0 systemd-analyze verify --man=no usr/lib/systemd/system/unspool-record.service
	assert_equal "$output" ''
	read -ra words < <(sed -n 's/^ExecStart=//p' usr/lib/systemd/system/unspool-record.service)
	assert_equal "${words[0]}" "$PWD/usr/bin/unspool-record"
	"${words[@]/'$OPTIONS'/--help}" >/dev/null
}

@test "a piece has the wait that is still under way at its end" {
	sleep 60 3>&- &
	target=$!
	first_file=out.00000001.spool start_recorder -p "$target" -e offcpu --rotate 1h
	eventually is_asleep "$target"
	# This is the wait that is measured.
	sleep 0.3
	kill -USR2 "$recorder"
	eventually test -e out.00000002.spool
	"$UNSPOOL" top out.00000001.spool --json | jq -e '.events[0].sum >= 250000'
	run -0 "$UNSPOOL" pack out.00000001.spool --time 0.1-0.2 -o cut.spool
	assert_contains "$output" 'reach outside the range'
}
