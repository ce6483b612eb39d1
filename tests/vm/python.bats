#!/usr/bin/env bats
# Python's frames on the guest's kernel and architecture.
# bats file_tags=one-guest,x86_64,aarch64

load guest
load ../python

setup_file() {
	install -D -t "$GUEST_BIN" "$TESTDATA/programs/calls.py"
	boot python3-minimal
}

guest_case_calls() {
	unspool-record -e syscall:getppid -- python3 -S /tmp/bin/calls.py >truth
}

guest_case_core() {
	ulimit -c unlimited
	printf '%s\n' 'import _thread, posix, time' 'def nap(): napping.append(0); time.sleep(100)' \
		'napping = []; _thread.start_new_thread(nap, ())' 'while not napping: time.sleep(0.01)' \
		'posix.abort()' >parked.py
	python3 -S parked.py || true
}

@test "a recording has the interpreter's own frames" {
	unwind_case calls
	assert_calls stacks truth
}

@test "the kernel's core has them for each thread" {
	enter_case core
	"$UNSPOOL" unwind core --symfs "$GUEST_ROOT" -f jsonl -o stacks
	assert_equal "$(query stacks 'map(python_frames | map([.function, .line]))')" '[[["<module>",5]],[["nap",2]]]'
}
