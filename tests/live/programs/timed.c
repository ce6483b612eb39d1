/*
 * Makes calls of known length, and prints how long each took by its own clock: its number, and
 * nanoseconds. Then it leaves one call by a jump, and never leaves the last.
 */
#include <fcntl.h>
#include <setjmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define CALLED __attribute__((noinline, used, weak))
#define CALLS 100

static jmp_buf way_out;
static long lengths[CALLS + 1];

static long now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

CALLED long work(long number, long nanoseconds)
{
	long start = now();

	while (now() - start < nanoseconds)
		;
	lengths[number] = now() - start;
	return number;
}

CALLED long nest(long depth)
{
	usleep(2000);
	return depth ? nest(depth - 1) * 2 + usleep(0) : 1;
}

CALLED long leave(long how)
{
	if (how == 1)
		longjmp(way_out, 1);
	if (how == 2)
		exit(0);
	return 7;
}

CALLED int open_file(const char *path)
{
	return close(open(path, O_RDONLY));
}

int main(void)
{
	for (long i = 1; i <= CALLS; i++)
		work(i, i == CALLS ? 30000000 : i * 10000);
	for (long i = 1; i <= CALLS; i++)
		printf("%ld %ld\n", i, lengths[i]);
	nest(2);
	for (int i = 0; i < 3; i++)
		open_file(i ? "/dev/null" : "/nowhere");
	if (!setjmp(way_out))
		leave(1);
	usleep(20000);
	leave(0);
	leave(2);
	return 1;
}
