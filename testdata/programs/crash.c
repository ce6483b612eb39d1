/*
 * Parks three threads, one of them in a signal handler, and then faults in a fourth: inside the
 * vDSO, where there is one. With the argument "wait" it prints a line and parks that one too.
 *
 * thread: THREAD;crasher;fault(;.*)?
 * thread: THREAD;sleeper;descend;descend;descend;park
 * thread: THREAD;signalled;interrupted;.*;handler;park
 * thread: MAIN;park
 */
#include "program.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <time.h>
#include <unistd.h>

static atomic_int parked;
static volatile int depth = 2;
static struct timespec *volatile nowhere = (struct timespec *)8;

FRAME void park(void)
{
	for (parked++; parked;)
		;
}

FRAME void descend(void)
{
	if (depth--)
		descend();
	else
		park();
	NO_TAIL_CALL();
}

FRAME void *sleeper(void *unused)
{
	descend();
	NO_TAIL_CALL();
	return unused;
}

FRAME void handler(int number)
{
	(void)number;
	park();
	NO_TAIL_CALL();
}

FRAME void interrupted(void)
{
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

FRAME void *signalled(void *unused)
{
	interrupted();
	NO_TAIL_CALL();
	return unused;
}

FRAME void fault(void)
{
	clock_gettime(CLOCK_MONOTONIC_COARSE, nowhere);
	NO_TAIL_CALL();
}

FRAME void *crasher(void *waits)
{
	while (parked < 3)
		usleep(1000);
	if (waits && write(STDOUT_FILENO, "\n", 1) == 1)
		park();
	fault();
	NO_TAIL_CALL();
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_attr_t small;
	pthread_t thread;

	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 0x20000);
	signal(SIGUSR1, handler);
	pthread_create(&thread, &small, sleeper, NULL);
	pthread_create(&thread, &small, signalled, NULL);
	pthread_create(&thread, &small, crasher, argc > 1 ? argv[1] : NULL);
	park();
	NO_TAIL_CALL();
	return 0;
}
