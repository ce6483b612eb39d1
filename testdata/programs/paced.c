/*
 * Works in bursts over several seconds, so that its recording has several chunks.
 * expect: MAIN;burst
 */
#include "program.h"

#include <unistd.h>

FRAME static void burst(void)
{
	BURN();
}

int main(void)
{
	for (int i = 0; i < 8; i++) {
		burst();
		usleep(500000);
	}
	return 0;
}
