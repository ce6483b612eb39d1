#!/usr/bin/env bats
# A recorded program can't tell, and no other is touched.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load ../live

ALL='./delicate; echo $?; LD_PRELOAD=libjemalloc.so.2 ./delicate; echo $?; ./delicate crash; echo $?; ./app; exit 5'
EXPECTED='deposit by 0
withdrawal by 1
caught
caught through the C library
caught bad_alloc
jumped, with no block
cleaned up
cleaned up
in the handler
after the signal
under seccomp: 0x700
6 of 6 calls were whole
3'

setup_file() {
	cd "$BIN" || return
	compile delicate "$PROGRAMS/delicate.cc"
	compile family "$PROGRAMS/family.c"
	GOCACHE=$BATS_RUN_TMPDIR/go-cache go build -o app "$PROGRAMS/exits.go"
}

setup() {
	setup_live
	cp "$BIN"/* .
	printf '%s\n' "$EXPECTED" "$EXPECTED" 134 100 201 102 203 104 205 >alone
}

teardown() {
	end_background
	[[ -z ${group:-} ]] || eventually rmdir "$group"
}

# is_as_alone OPTION...: and each event has a sample.
is_as_alone() {
	local events
	rm -f out.spool
	run -5 --separate-stderr "$RECORD" -o out.spool "$@" -- sh -c "$ALL"
	assert_equal "$output" "$(<alone)"
	events=$("$UNSPOOL" unwind out.spool -f jsonl | jq -r .event | sort -u)
	for word; do
		[[ $word == -* || $word == [0-9]* || $word == perf || $word == *\** ]] || assert_contains "$events" "$word"
	done
}

@test "the programs do as expected alone" {
	run -5 --separate-stderr sh -c "$ALL"
	assert_equal "$output" "$(<alone)"
}

@test "with BPF, no event changes what they print or how they end" {
	is_as_alone --stack-size 4K -e cpu -e page-faults -e offcpu -e runqueue -e wakeup -e crash -e signal:USR1 \
		-e tracepoint:sched:sched_process_fork -e usdt:./delicate:delicate:pass -e uprobe:./delicate:pass
	is_as_alone -e alloc --alloc-interval 64
	is_as_alone --returns -e 'syscall:*' -e 'uprobe:./delicate:*' -e 'uprobe:./app:main.*' \
		-euprobe:./app:runtime.{gopanic,newstack} -euprobe:libc:{swapcontext,_setjmp,qsort,pthread_exit,fork,read} \
		-euprobe:libgcc_s:_Unwind_{RaiseException,Resume}
}

@test "nor with perf events" {
	is_as_alone --backend perf --stack-size 4K -e cpu -e page-faults -e cs -e tracepoint:sched:sched_process_fork \
		-e usdt:./delicate:delicate:pass -e uprobe:./delicate:pass -e uprobe:./app:main.work
}

@test "nor do snapshots" {
	local backend
	sh -c "while [ ! -e enough ]; do ($ALL) >printed 2>/dev/null; cmp printed alone || exit; done" 3>&- &
	target=$!
	for backend in bpf perf bpf perf bpf perf bpf perf; do
		"$RECORD" -o - --backend $backend -e snapshot -p $target >out.spool
	done
	touch enough
	wait $target
}

# probes_in PID: what `family watch' says.
probes_in() {
	kill -USR1 "$1"
	read -r -t 30 -u "$answers" && echo "$REPLY"
}

@test "a process that isn't a target has no probe in it, nor has a target afterwards" {
	local backend other
	mkfifo answers
	exec {answers}<>answers
	./family watch >answers 3>&- &
	other=$!
	read -r -u "$answers"
	./family watch >answers 3>&- &
	target=$!
	read -r -u "$answers"
	for backend in '--returns -e alloc' '--backend perf'; do
		rm -f out.spool
		# shellcheck disable=SC2086
		start_recorder $backend -e uprobe:./family:hit -p $target
		assert_equal "$(probes_in $other)" 'hit 0 malloc 0'
		assert_equal "$(probes_in $target)" "hit 1 malloc $([[ $backend == *alloc ]] && echo 1 || echo 0)"
		stop_recorder INT
		assert_equal "$(probes_in $target)" 'hit 0 malloc 0'
	done
	kill $other
}

@test "nor has one outside the cgroup" {
	local top backend
	top=$(findmnt -nf -t cgroup2 -o TARGET) || unavailable "cgroup2 is not mounted"
	group=$(mktemp -d "$top/unspool-test-XXXXXX") || unavailable "no cgroup can be made"
	mkfifo answers
	exec {answers}<>answers
	mkfifo orders
	exec {orders}<>orders
	for backend in bpf perf; do
		sh -c 'read -r _ && ./family breed' <orders 3>&- {orders}>&- &
		breeder=$!
		./family watch >answers 3>&- &
		target=$!
		read -r -u "$answers"
		rm -f out.spool
		start_recorder --backend $backend --stack-size 1K -e uprobe:./family:hit --cgroup "$group"
		assert_equal "$(probes_in $target)" 'hit 0 malloc 0'
		# The breeder is older and goes first, so it has been noticed once the target has.
		echo $breeder >"$group/cgroup.procs"
		echo $target >"$group/cgroup.procs"
		eventually eval '[[ $(probes_in $target) == "hit 1 malloc 0" ]]'
		echo >&"$orders"
		wait $breeder
		stop_recorder INT
		assert_contains "$(<log)" " 600 samples, 0 lost"
		end_background
	done
}

@test "no hit is missed in children that come and go on one CPU" {
	local backend
	for backend in bpf perf; do
		run -0 "$RECORD" -o $backend.spool --backend $backend --stack-size 1K -e uprobe:./family:hit \
			taskset -c 0 ./family breed
		assert_contains "$output" " 600 samples, 0 lost"
	done
}

@test "hundreds of probes are one tracepoint, which a killed recorder doesn't leave behind" {
	definitions() {
		unshare -m sh -c 'mount -t tracefs none /mnt && cat /mnt/uprobe_events'
	}
	# Sets name. The kernel's list skips lines if another recorder ends while it is read.
	find_tracepoint() {
		definitions >list
		name=$(grep -F "$(printf 0x%016x "0x$address")" list | cut -d ' ' -f 1)
		[[ $name && $(grep -cFw "$name" list) == 600 ]]
	}
	local address name
	for i in {1..300}; do
		echo "__attribute__((noipa)) int step_$i(int x) { return x + $i; }"
	done >steps.c
	# The list has every recorder's probes, and only the offset tells ours.
	echo "asm(\".text; .skip $(($$ % 65536 * 16))\");" >>steps.c
	echo 'int pause(void); int main(void) { return step_1(0) + step_300(0) + pause(); }' >>steps.c
	compile steps steps.c
	address=$(nm steps | sed -n 's/ T step_299$//p')
	./steps 3>&- &
	target=$!
	start_recorder --returns -e 'uprobe:./steps:step_*' -p $target
	eventually find_tracepoint
	stop_recorder KILL
	eventually eval '! definitions | grep -Fw "$name"'
}

@test "an offset inside an instruction is refused, however it is given" {
	local address
	echo 'asm(".text; .globl sized, bare; .type sized, @function; sized: mov $1000, %eax; ret; .size sized, . - sized;"
		"bare: mov $1000, %eax; ret"); int sized(void), bare(void); int main(void) { return sized() != bare(); }' >tiny.c
	compile tiny tiny.c
	address=0x$(nm tiny | sed -n 's/ T sized$//p')
	for place in sized+1 bare+4 'siz*+2' $((address + 3)); do
		run -125 "$RECORD" -e "uprobe:./tiny:$place" ./tiny
		assert_contains "$output" "is inside the instruction at"
	done
	run -0 "$RECORD" -euprobe:./tiny:{sized+5,bare+5} -e "uprobe:./tiny:$((address + 5))" ./tiny
	assert_contains "$output" " 3 samples"
}
