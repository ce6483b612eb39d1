/*
 * Calls functions that are left in every way, and prints for each call the function's name, its
 * result, and the nanoseconds that the call took at most. Each takes 1 ms at least.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

#define CALLED __attribute__((noinline, used, weak))
#define STACK_SIZE 65536

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000L + time.tv_nsec;
}

#define REPORT(name, call)                                                            \
	do {                                                                          \
		const unsigned long start = now(), result = (call);                   \
		printf("%s 0x%lx %lu\n", name, result, (unsigned long)now() - start); \
	} while (0)

CALLED long rest(long result)
{
	usleep(1000);
	return result;
}

static __attribute__((noinline)) long local_rest(long result)
{
	return rest(result) + 1;
}

static __attribute__((cold, noinline)) long seldom(long result)
{
	return rest(result) + 2;
}

long (*volatile pointer)(long) = local_rest;

CALLED long by_direct_jump(long value)
{
	return local_rest(value + 10);
}

CALLED long by_library_jump(const char *text)
{
	rest(0);
	return strtol(text, NULL, 10);
}

CALLED size_t by_ifunc_jump(const char *text)
{
	rest(0);
	return strlen(text);
}

CALLED long by_pointer_jump(long value)
{
	return pointer(value + 20);
}

CALLED long relay(long value)
{
	return by_pointer_jump(value);
}

CALLED long by_cold_part(long value)
{
	long result = rest(value);

	if (__builtin_expect(result == 1, 0))
		return seldom(result) * 3 + seldom(value);
	return result + 30;
}

CALLED long by_switch(long value)
{
	switch (value) {
	case 0:
		return rest(40);
	case 1:
		return local_rest(41);
	case 2:
		return pointer(42);
	case 3:
		return rest(43) * 3;
	case 4:
		return rest(44) * 5;
	case 5:
		return rest(45) * 7;
	default:
		return 0;
	}
}

/* Its first instruction is the head of a loop. */
CALLED long by_loop(volatile long *count)
{
	while (--*count > 0)
		;
	return rest(50);
}

CALLED long odd(long value);

CALLED long by_turns(long value)
{
	return value ? odd(value - 1) : rest(60);
}

CALLED long odd(long value)
{
	return value ? by_turns(value - 1) : rest(61);
}

static ucontext_t scheduler, coroutines[2];

CALLED long by_other_thread(long number)
{
	swapcontext(&coroutines[number], &scheduler);
	return rest(70 + number) + 2;
}

static void run_coroutine(int number)
{
	REPORT("by_other_thread", by_other_thread(number));
}

static void *resume_both(void *nothing)
{
	swapcontext(&scheduler, &coroutines[0]);
	swapcontext(&scheduler, &coroutines[1]);
	return nothing;
}

/* The calls begin in a thread that ends, and return in this one. */
static void use_coroutines(void)
{
	static char stacks[2][STACK_SIZE];
	pthread_t thread;

	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){.ss_sp = stacks[i], .ss_size = STACK_SIZE};
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], (void (*)(void))run_coroutine, 1, i);
	}
	pthread_create(&thread, NULL, resume_both, NULL);
	pthread_join(thread, NULL);
	usleep(200000);
	resume_both(NULL);
}

CALLED long descend(long depth)
{
	volatile long below = depth ? descend(depth - 1) : 0;

	return below + 1;
}

static int compare_slowly(const void *left, const void *right)
{
	return (int)rest(1 + *(const int *)left - *(const int *)right);
}

int (*volatile comparison)(const void *, const void *) = compare_slowly;

/* The C library calls it through a pointer, and it leaves through another. */
CALLED int compare(const void *left, const void *right)
{
	return comparison(left, right);
}

/* Its callee is one that the program runs far more often by itself. */
CALLED long beside_busy(const char *text)
{
	return strtol(text, NULL, 10);
}

typedef int vector __attribute__((vector_size(16)));

#ifdef __x86_64__
/* Linux 6.1 would take its first instruction for a jump. */
long vector_or(vector left, vector right);
__asm__(".pushsection .text; .type vector_or, @function; vector_or: vpor %xmm1, %xmm0, %xmm0;"
	"movd %xmm0, %eax; ret; .size vector_or, . - vector_or; .popsection");
#else
CALLED long vector_or(vector left, vector right)
{
	return (left | right)[0];
}
#endif

static void use_every_exit(void)
{
	long (*volatile indirect)(const char *) = by_library_jump;
	long (*volatile twice_indirect)(long) = by_pointer_jump;
	volatile long count = 5;

	for (long i = 0; i < 2; i++) {
		REPORT("by_direct_jump", by_direct_jump(i));
		REPORT("by_library_jump", i ? by_library_jump("12") : indirect("34"));
		REPORT("by_ifunc_jump", by_ifunc_jump("seventeen letters"));
		REPORT("by_pointer_jump", i ? relay(i) : twice_indirect(i));
		REPORT("by_cold_part", by_cold_part(i));
	}
	for (long i = 0; i < 6; i++)
		REPORT("by_switch", by_switch(i));
	REPORT("by_loop", by_loop(&count));
	REPORT("by_turns", by_turns(1));
	use_coroutines();
}

int main(int argc, char **argv)
{
	const char *job = argc > 2 ? argv[1] : "";
	const long count = argc > 2 ? atol(argv[2]) : 0;

	if (!strcmp(job, "descend"))
		return descend(count - 1) != count;
	if (!strcmp(job, "turns"))
		return by_turns(count) < 0;
	for (long i = 0; i < count && !strcmp(job, "sort"); i++)
		qsort((int[]){2, 1}, 2, sizeof(int), compare), usleep(20000);
	for (long i = 0, start = now(); i < count && !strcmp(job, "busy"); i++, start = now()) {
		long calls = 0;

		REPORT("beside_busy", beside_busy("7"));
		while (now() - start < 50000000)
			calls += strtol(argv[2], NULL, 10) > 0;
		fprintf(stderr, "%ld\n", calls);
	}
	if (!strcmp(job, "vector"))
		REPORT("vector_or", vector_or((vector){3}, (vector){4}));
	if (!*job)
		use_every_exit();
	return 0;
}
