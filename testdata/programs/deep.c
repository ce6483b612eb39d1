/*
 * A stack of 170 KiB on a second thread.
 * expect: THREAD;diver;(descend;){600}bottom
 */
#include "program.h"

#include <pthread.h>

FRAME static void bottom(void)
{
	BURN();
}

FRAME static void descend(int levels)
{
	char padding[272];

	ESCAPE(padding);
	if (levels > 1)
		descend(levels - 1);
	else
		bottom();
	ESCAPE(padding);
}

FRAME static void *diver(void *unused)
{
	descend(600);
	return unused;
}

int main(void)
{
	pthread_t thread;

	return pthread_create(&thread, NULL, diver, NULL) || pthread_join(thread, NULL);
}
