# shellcheck shell=bash disable=SC2154,SC2034
# Running the recorder in the background, beside programs/steered.c built as $BIN/steered.

end_background() {
	for pid in ${recorder:-} ${target:-}; do
		kill -9 "$pid" 2>/dev/null || true
		wait "$pid" 2>/dev/null || true
	done
}

# eventually COMMAND...
eventually() {
	for _ in {1..600}; do
		"$@" && return
		sleep 0.05
	done
	fail "never happened: $*"
}

start_target() {
	mkfifo orders answers
	"$BIN/steered" <orders >answers 3>&- &
	target=$!
	exec {orders}>orders {answers}<answers
}

tell() {
	for order; do
		echo "$order" >&"$orders"
		read -r -t 30 -u "$answers"
	done
}

# The file gets its name, which is $first_file if that is set, once recording has begun.
start_recorder() {
	"$RECORD" -o out.spool "$@" 2>log 3>&- &
	recorder=$!
	eventually test -e "${first_file:-out.spool}"
}

# stop_recorder SIGNAL: sets status.
stop_recorder() {
	kill "-$1" "$recorder"
	status=0
	wait "$recorder" || status=$?
	recorder=''
}

unwind() {
	"$UNSPOOL" unwind -f jsonl out.spool >out.jsonl
}

# counted samples|lost
counted() {
	python3 "$ROOT/tests/cli/spool_reader.py" summary out.spool | jq ".$1"
}
