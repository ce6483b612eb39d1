/*
 * Spends its time in the vDSO, which is no file on disk.
 */
#include "program.h"

#include <time.h>

FRAME static void ask_time(void)
{
	struct timespec now;

	for (long i = 0; i < ROUNDS / 50; i++)
		clock_gettime(CLOCK_MONOTONIC, &now);
}

int main(void)
{
	ask_time();
	return 0;
}
