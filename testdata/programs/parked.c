/*
 * Parks each thread in a place that is hard to unwind from, and then dumps core.
 * expect: MAIN;doomed;crash
 * expect: THREAD;spinner;in_leaf
 * expect: THREAD;sleeper;syscall
 * expect: THREAD;faulter;faulting_leaf;LIBC;handler;over_leaf
 * expect: THREAD;clock_reader;([_a-z]*clock_gettime;){2}LIBC;handler;over_vdso
 */
#include "program.h"

#include <pthread.h>
#include <signal.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static void *volatile nowhere = (void *)16;
static _Thread_local void (*volatile parking_place)(void);

/* An atomic addition may be a call on aarch64, so each thread has a flag of its own. */
static volatile sig_atomic_t spinning, sleeping, above_leaf, above_vdso;

#define PARK(flag)                \
	for ((flag) = 1; (flag);) \
	continue

FRAME static void in_leaf(void)
{
	PARK(spinning);
}

FRAME static void over_leaf(void)
{
	PARK(above_leaf);
}

FRAME static void over_vdso(void)
{
	PARK(above_vdso);
}

FRAME static void handler(int number)
{
	(void)number;
	parking_place();
	NO_TAIL_CALL();
}

FRAME static void *spinner(void *unused)
{
	in_leaf();
	return unused;
}

FRAME static void *sleeper(void *unused)
{
	sleeping = 1;
	syscall(SYS_ppoll, NULL, 0, NULL, NULL, 0);
	return unused;
}

FRAME static void faulting_leaf(void)
{
	*(volatile int *)nowhere = 0;
}

FRAME static void *faulter(void *unused)
{
	parking_place = over_leaf;
	faulting_leaf();
	return unused;
}

/* The vDSO itself stores a coarse time, whatever the machine's clock source. */
FRAME static void *clock_reader(void *unused)
{
	parking_place = over_vdso;
	clock_gettime(CLOCK_MONOTONIC_COARSE, nowhere);
	return unused;
}

FRAME static void crash(void)
{
	*(volatile int *)nowhere = 0;
}

FRAME static void doomed(void)
{
	do
		usleep(200000);
	while (!(spinning && sleeping && above_leaf && above_vdso));
	usleep(200000);
	if (signal(SIGSEGV, SIG_DFL) != SIG_ERR)
		crash();
	NO_TAIL_CALL();
}

int main(void)
{
	void *(*const starts[])(void *) = {spinner, sleeper, faulter, clock_reader};
	pthread_attr_t small_stack;
	pthread_t thread;

	if (signal(SIGSEGV, handler) == SIG_ERR || pthread_attr_init(&small_stack) ||
	    pthread_attr_setstacksize(&small_stack, 128 << 10))
		return 1;
	for (size_t i = 0; i < sizeof(starts) / sizeof(starts[0]); i++)
		if (pthread_create(&thread, &small_stack, starts[i], NULL))
			return 1;
	doomed();
	return 1;
}
