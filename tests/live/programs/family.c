/*
 * breed: calls `hit' 600 times, in processes whose parents, children and siblings end around them.
 * watch: says at each SIGUSR1 whether `hit' and `malloc' start otherwise than they did at first.
 */
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

__attribute__((noinline, used, weak)) int hit(int number)
{
	return number + 1;
}

static void take_turns(int count)
{
	while (count--)
		sched_yield();
}

static void live(int number)
{
	pid_t child = fork();

	take_turns(child ? number % 4 : number / 4 % 4);
	hit(number);
	if (child && number % 2)
		wait(NULL);
	else
		usleep(100);
	hit(number);
	_exit(0);
}

static void breed(void)
{
	int ends[2];

	if (pipe(ends) < 0)
		exit(EXIT_FAILURE);
	for (int i = 0; i < 150; i++) {
		if (!fork())
			live(i);
		if (i % 3)
			wait(NULL);
	}
	close(ends[1]);
	exit((int)read(ends[0], ends, 1));
}

static void watch(void)
{
	const volatile unsigned char *const places[] = {(void *)hit, (void *)malloc};
	const unsigned char first[] = {*places[0], *places[1]};
	sigset_t asked;
	int number;

	sigemptyset(&asked);
	sigaddset(&asked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &asked, NULL);
	do
		dprintf(STDOUT_FILENO, "hit %d malloc %d\n", *places[0] != first[0],
			*places[1] != first[1]);
	while (!sigwait(&asked, &number));
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "breed"))
		breed();
	watch();
}
