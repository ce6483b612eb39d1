/*
 * Three threads, each in its own function.
 * expect: MAIN;first
 * expect: THREAD;worker;second
 * expect: THREAD;worker;third
 */
#include "program.h"

#include <pthread.h>
#include <sys/prctl.h>

FRAME static void first(void)
{
	BURN();
}

FRAME static void second(void)
{
	BURN();
}

FRAME static void third(void)
{
	BURN();
}

FRAME static void *worker(void *name)
{
	prctl(PR_SET_NAME, name);
	if (*(const char *)name == 's')
		second();
	else
		third();
	return NULL;
}

int main(void)
{
	pthread_t a, b;

	if (pthread_create(&a, NULL, worker, "second") || pthread_create(&b, NULL, worker, "third"))
		return 1;
	first();
	return pthread_join(a, NULL) || pthread_join(b, NULL);
}
