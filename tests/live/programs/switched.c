/* Spins in a signal handler on an alternate stack, and then in a coroutine. */
#include <signal.h>
#include <stddef.h>
#include <ucontext.h>

#ifndef ROUNDS
#define ROUNDS 100000000
#endif
#define NOINLINE __attribute__((noinline))

static volatile unsigned long sink;

static NOINLINE void handler(int number)
{
	for (int i = 0; i < ROUNDS; i++)
		sink += (unsigned)number;
}

static NOINLINE void interrupted(void)
{
	(void)raise(SIGUSR1);
	sink++;
}

static NOINLINE void in_coroutine(void)
{
	for (int i = 0; i < ROUNDS; i++)
		sink++;
}

static NOINLINE void coroutine(void)
{
	in_coroutine();
	sink++;
}

/* With an argument, the signal stack is part of the thread's own. */
int main(int argc, char **argv)
{
	static char apart[65536], coroutine_stack[65536];
	static ucontext_t home, away;
	char within[sizeof(apart)];
	stack_t stack = {.ss_sp = argc > 1 ? within : apart, .ss_size = sizeof(apart)};
	struct sigaction action = {.sa_handler = handler, .sa_flags = SA_ONSTACK};

	(void)argv;
	if (sigaltstack(&stack, NULL) || sigaction(SIGUSR1, &action, NULL) || getcontext(&away))
		return 1;
	interrupted();
	away.uc_stack = (stack_t){.ss_sp = coroutine_stack, .ss_size = sizeof(coroutine_stack)};
	away.uc_link = &home;
	makecontext(&away, coroutine, 0);
	return swapcontext(&home, &away);
}
