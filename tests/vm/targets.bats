#!/usr/bin/env bats
# Recording the whole system, which is tested only in a guest.
# shellcheck disable=SC2016

load guest

setup_file() {
	guest_compile chain chain.c -DROUNDS=20000000
	guest_compile steered "$ROOT/tests/live/programs/steered.c" -I"$ROOT"
	boot
}

guest_case_all() {
	mkfifo orders answers
	steered <orders >answers &
	exec 4>orders 5<answers
	echo >&4
	read -r _ <&5
	unspool-record -a -F 199 -- sh -ec 'sleep 1; chain; echo work >&4; read -r _ <&5'
}

guest_case_contained() {
	(while :; do :; done) &
	unshare -pf unspool-record -a -F 199 -- chain
	kill $!
}

@test "-a covers processes old and new, and not an idle CPU" {
	unwind_case all
	assert_program stacks chain.c
	assert_stacks stacks work "$MAIN;work"
	assert_all stacks true '.pid > 0 and all(.frames[]?; .function != "do_idle")'
}

@test "-a in a PID namespace covers only what is inside" {
	unwind_case contained
	assert_program stacks chain.c
	assert_all stacks true '.pid == 1 or .pid == 2'
}
