/*
 * Prints "ready", and then the number of each signal that it gets, until its input ends.
 * With an argument it first leaves its process group.
 */
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static void on_signal(int number)
{
	char line[] = {(char)('0' + number / 10), (char)('0' + number % 10), '\n'};

	(void)!write(STDOUT_FILENO, line, sizeof(line));
}

int main(int argc, char **argv)
{
	struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};

	(void)argv;
	if (argc > 1)
		setsid();
	for (int number = 1; number < NSIG; number++)
		if (number != SIGCONT)
			sigaction(number, &action, NULL);
	puts("ready");
	fflush(stdout);
	while (getchar() != EOF)
		;
	return 0;
}
