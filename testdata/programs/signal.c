/*
 * A signal handler on top of the function that it interrupted.
 * expect: MAIN;interrupted;LIBC;handler;handling
 */
#include "program.h"

#include <signal.h>
#include <stddef.h>
#include <sys/time.h>

static volatile sig_atomic_t handled;

FRAME static void handling(void)
{
	BURN();
}

FRAME static void handler(int number)
{
	handling();
	handled = number;
}

FRAME static void interrupted(void)
{
	while (!handled)
		continue;
}

int main(void)
{
	/* This timer counts CPU time, so it can't expire before the loop however busy the machine.
	 */
	struct itimerval timer = {.it_value.tv_usec = 30000};
	struct sigaction action = {.sa_handler = handler};

	if (sigaction(SIGVTALRM, &action, NULL) || setitimer(ITIMER_VIRTUAL, &timer, NULL))
		return 1;
	interrupted();
	return 0;
}
