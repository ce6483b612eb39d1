#!/usr/bin/env bats
# The recorded command: it outlives the recorder's faults, gets each signal once, and its end is stored.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load ../live

setup_file() {
	compile "$BIN/signalled" "$PROGRAMS/signalled.c"
}

teardown() {
	[[ -z ${orders:-} ]] || exec {orders}>&-
	end_background
}

# start_signalled [ARGUMENT]: the recorder leads a session of its own, and ignores no signal.
start_signalled() {
	rm -f orders out.spool
	mkfifo orders
	env --default-signal setsid "$RECORD" -o out.spool -- "$BIN/signalled" "$@" \
		<orders >got 2>log 3>&- &
	recorder=$!
	exec {orders}>orders
	eventually test -e out.spool
	eventually grep -q ready got
}

has_got() {
	grep -qx "$(printf %02d "$(kill -l "$1")")" got
}

# assert_got SIGNAL...: each came once. Signals are passed on in order, so none follows SIGPWR.
assert_got() {
	kill -PWR "$recorder"
	eventually has_got PWR
	exec {orders}>&-
	wait "$recorder"
	recorder=''
	assert_equal "$(tail -n +2 got | sort -n | sed 's/^0//' | xargs)" "$(kill -l "$@" PWR | sort -n | xargs)"
}

is_finished() {
	grep -q 'written to' log
}

ending() {
	"$UNSPOOL" info --json "${1:-out.spool}" | jq -r '.ending | map(tostring) | join(" ")'
}

@test "a signal to the group reaches the command once, and only those that ask it to end the recording" {
	local others=(QUIT USR1 USR2 ALRM ABRT SEGV PIPE XFSZ PROF WINCH RTMIN RTMAX) signal
	for signal in INT TERM HUP; do
		start_signalled
		kill "-$signal" -- "-$recorder"
		eventually is_finished
		assert_got "$signal"
		assert_equal "$(ending)" 'exited 0'
	done
	start_signalled
	for signal in "${others[@]}"; do
		kill "-$signal" -- "-$recorder"
		eventually has_got "$signal"
	done
	run -1 is_finished
	assert_got "${others[@]}"
}

@test "a signal to the recorder alone is passed on, even if it is found by name" {
	start_signalled
	kill -QUIT "$recorder"
	eventually has_got QUIT
	run -1 is_finished
	assert_equal "$(pgrep -s "$recorder" unspool-record) $(pgrep -s "$recorder" -f unspool-record)" \
		"$recorder $recorder"
	kill -TERM "$recorder"
	eventually has_got TERM
	assert_got QUIT TERM
	assert_equal "$(ending)" 'exited 0 SIGTERM signal'
}

@test "a signal to all that match the command's words reaches it once" {
	start_signalled
	eventually pgrep -s "$recorder" -x signal-witness
	pkill -QUIT -s "$recorder" -f '/signalled$'
	eventually has_got QUIT
	assert_got QUIT
}

@test "the two signals of timeout are one, also for a command that has left the group" {
	local apart
	for apart in '' apart; do
		start_signalled $apart
		kill -TERM -- "$recorder" "-$recorder"
		eventually has_got TERM
		assert_got TERM
	done
}

@test "nothing of the recorder outlives kill -9" {
	start_signalled
	local session=$recorder
	stop_recorder KILL
	eventually sh -c '[ "$(pgrep -s "$0" -r R,S,D,T -l | cut -d " " -f 2)" = signalled ]' "$session"
}

@test "the command inherits an ignored SIGCHLD, and its status is still known" {
	local report=(grep SigIgn /proc/self/status)
	assert_equal "$(env --ignore-signal=CHLD "$RECORD" -- "${report[@]}")" \
		"$(env --ignore-signal=CHLD "${report[@]}")"
	run -1 env --ignore-signal=CHLD "$RECORD" -- false
}

@test "the command finishes after a full disk, a closed pipe, a size limit or a failed rotation" {
	local work='until grep -q "runs on" log; do :; done; sleep 0.2; echo "$0" >>finished'
	mkdir small pieces
	run -125 unshare --mount sh -c 'mount -t tmpfs -o size=64k none small
		"$0" -o small/out.spool -- sh -c "$1" disk 2>log' "$RECORD" "$work"
	run -125 bash -o pipefail -c '"$0" -o - -- sh -c "$1" pipe 2>log | head -c 1 >/dev/null' "$RECORD" "$work"
	run -125 bash -c 'ulimit -f 64; "$0" -- sh -c "$1" limit 2>log' "$RECORD" "$work"
	run -125 bash -c '"$0" -o pieces/out.spool --rotate 100ms -- sh -c "$1" pieces 2>log' "$RECORD" \
		"until [ -s log ]; do :; done; until rm -rf pieces; do :; done; $work"
	run -125 sh -c '"$0" -o /dev/full -- sh -c "$1" start 2>log' "$RECORD" "$work"
	assert_equal "$(xargs <finished)" 'disk pipe limit pieces start'
}

@test "info tells how the command ended" {
	run -7 "$RECORD" -o out.spool -- sh -c 'exit 7'
	assert_equal "$(ending)" 'exited 7'
	run -137 "$RECORD" -o out.spool -- sh -c 'kill -9 $$'
	assert_equal "$(ending)" 'killed SIGKILL'
	run -0 "$RECORD" -o out.spool -d 100ms -- sleep 1000
	assert_contains "$output" 'the time of -d is up, so sleep was sent SIGTERM'
	assert_equal "$(ending)" 'killed SIGTERM SIGTERM duration'
	assert_contains "$("$UNSPOOL" info out.spool)" 'killed by SIGTERM; the recorder sent it SIGTERM when the time of -d'
	"$RECORD" -o out.spool -e snapshot -d 100ms -- sleep 1000
	"$UNSPOOL" trim out.spool -o trimmed.spool
	assert_equal "$(ending trimmed.spool)" 'killed SIGTERM SIGTERM duration'
}

@test "the reader of a pipe doesn't wait for a command that lingers" {
	env --ignore-signal=TERM "$RECORD" -o - -d 100ms -- sh -c 'until [ -e read ]; do sleep 0.05; done' |
		{
			cat >out.spool
			touch read
		}
	assert_equal "$(ending)" 'running SIGTERM duration'
}
