#!/usr/bin/env bats
# Sampled allocations, and which of them stay.
# shellcheck disable=SC2016,SC2030,SC2031,SC2034,SC2154

load ../live

ROUNDS=400
# As programs/leaky.c has them: 4 KiB a round, and whole mebibytes.
KEPT='{"keep_of_each_kind":5242880,"grow":3145728,"fail_to_grow":2097152,"leak":1638400}'

# record_running OPTION...: ./leaky, from before its first round.
record_running() {
	start_target ./leaky $ROUNDS wait
	read -r -u "$answers"
	start_recorder -e alloc --alloc-interval 4K -p "$target" "$@"
}

finish() {
	echo >&"$orders"
	wait "$target" "$recorder"
	target='' recorder=''
}

# own OPTION...: the bytes of each function that has over 1 MiB.
own() {
	"$UNSPOOL" top --json "$@" | jq -c '.events[0].rows | map(select(.own > 1000000) | {(.name): .own}) | add'
}

check_allocator() {
	compile leaky "$PROGRAMS/leaky.c" "$@"
	record_running
	finish
	assert_equal "$(own out.spool --unfreed)" "$KEPT"
	# A round of churn is 21,400 bytes, in blocks that are far smaller than the interval.
	assert_equal "$(own out.spool | jq -c "[(.churn / 21400 / $ROUNDS | . > 0.9 and . < 1.1),
		(.hand_over / 1048576 | floor), .grow]")" '[true,8,6291456]'
}

@test "glibc: what stays is exact, and what is sampled adds up" {
	check_allocator
	"$UNSPOOL" trim out.spool --function 'leak|grow|keep|hand' -o trimmed.spool
	assert_equal "$(own trimmed.spool --unfreed)" "$KEPT"
}

@test "musl" {
	require_program musl-gcc
	TEST_CC=musl-gcc check_allocator
}

@test "a static program" {
	check_allocator -static
}

@test "jemalloc" {
	check_allocator -l:libjemalloc.so.2
}

@test "new and delete count once, in a command and its children" {
	echo 'char *volatile kept;
		__attribute__((noipa)) void keep() { kept = new char[2000000]; }
		__attribute__((noipa)) void drop() { kept = new char[3000000]; delete[] kept; }
		int main() { keep(), drop(); }' >new.cc
	compile plain new.cc
	compile other new.cc -l:libjemalloc.so.2
	"$RECORD" -e alloc -o out.spool -- sh -c './plain; ./other'
	for name in plain other; do
		assert_equal "$(own out.spool --comm $name)" '{"drop()":3000000,"keep()":2000000}'
		assert_equal "$(own out.spool --comm $name --unfreed)" '{"keep()":2000000}'
	done
}

@test "an operator that throws hides no later allocation, and calloc's block is seen" {
	cat >throws.cc <<-'END'
		#include <cstdlib>
		#include <new>
		void *volatile kept, *volatile freed;
		__attribute__((noipa)) void keep() { freed = malloc(100000), free(freed), kept = calloc(1, 100000); }
		int main() {
			try { kept = new char[1UL << 60]; } catch (std::bad_alloc &) {}
			for (int i = 0; i < 20; i++) keep();
		}
	END
	compile plain throws.cc
	compile other throws.cc -l:libjemalloc.so.2
	"$RECORD" -e alloc -o out.spool -- sh -c './plain && ./other'
	for name in plain other; do
		assert_equal "$(own out.spool --comm $name --unfreed)" '{"keep()":2000000}'
	done
}

@test "a preloaded wrapper of malloc loses nothing" {
	echo 'void *dlsym(void *, const char *);
		void *malloc(unsigned long size) { static void *(*real)(unsigned long);
			return (real = real ?: dlsym((void *)-1, "malloc"))(size); }
		void free(void *block) {}' >wrapper.c
	compile wrapper.so wrapper.c -shared -fPIC
	echo 'void *malloc(unsigned long); void *volatile kept;
		int main(void) { for (int i = 0; i < 20; i++) kept = malloc(100000); }' >user.c
	compile user user.c
	run -0 "$RECORD" -e alloc -o out.spool env LD_PRELOAD=./wrapper.so ./user
	assert_contains "$output" " 0 lost"
	assert_equal "$(own out.spool --unfreed | jq add)" 2000000
}

@test "frees are paired across pieces, and a missing piece makes no leak" {
	cat >phases.c <<-'END'
		#include <stdio.h>
		#include <stdlib.h>
		void *volatile block, *volatile kept;
		__attribute__((noipa)) void first(void) { block = malloc(2000000); }
		__attribute__((noipa)) void last(void) { kept = malloc(3000000); }
		void pause_here(void) { puts("here"), fflush(stdout), getchar(); }
		int main(void) { pause_here(), first(), pause_here(), free(block), pause_here(), last(); }
	END
	compile leaky phases.c
	first_file=out.00000001.spool record_running --rotate 1h
	for next in 2 3; do
		tell ''
		kill -USR2 "$recorder"
		eventually test -e out.0000000$next.spool
	done
	finish
	assert_equal "$(own --unfreed out.*1.spool)" '{"first":2000000}'
	assert_equal "$(own --unfreed out.*.spool)" '{"last":3000000}'
	"$UNSPOOL" pack out.*.spool -o joined.spool
	assert_equal "$(own --unfreed joined.spool)" '{"last":3000000}'
	assert_equal "$(own --unfreed out.*[13].spool 2>log)" '{"last":3000000}'
	assert_contains "$(<log)" "1.91 MiB may or may not have been freed"
	run -1 "$UNSPOOL" top --unfreed out.*2.spool out.*1.spool
	assert_contains "$output" "the oldest first"
}

@test "records that are lost make no leak" {
	compile leaky "$PROGRAMS/leaky.c"
	record_running --alloc-interval 1 --buffer-size 64K
	finish
	[[ $(<log) =~ \ [1-9][0-9]*\ lost ]]
	run -0 "$UNSPOOL" top out.spool --function 'churn'
	assert_contains "$output" " churn"
	"$UNSPOOL" unwind out.spool --unfreed --function 'churn' -f jsonl -o stacks
	[[ ! -s stacks ]]
}
