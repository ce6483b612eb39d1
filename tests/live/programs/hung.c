/*
 * Has one thread spin, one wait in epoll_wait, and as many as its argument says wait for a lock
 * that main holds. It writes a line when all are there, and exits with 3 if a system call fails,
 * unless there is a second argument.
 */
#include "../../../testdata/programs/program.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t started;
static int is_lenient;

FRAME static void *take_lock(void *unused)
{
	pthread_setname_np(pthread_self(), "locker");
	pthread_barrier_wait(&started);
	pthread_mutex_lock(&lock);
	return unused;
}

FRAME static void *poll_nothing(void *unused)
{
	int poller = epoll_create1(0);

	pthread_setname_np(pthread_self(), "poller");
	pthread_barrier_wait(&started);
	if (epoll_wait(poller, &(struct epoll_event){0}, 1, 1000000) <= 0 && !is_lenient)
		_exit(3);
	return unused;
}

FRAME static void *spin(void *unused)
{
	pthread_setname_np(pthread_self(), "spinner");
	pthread_barrier_wait(&started);
	while (!unused)
		BURN();
	return unused;
}

int main(int count, char **arguments)
{
	unsigned lockers = count > 1 ? (unsigned)strtoul(arguments[1], NULL, 10) : 1;
	pthread_t thread;

	is_lenient = count > 2;
	pthread_mutex_lock(&lock);
	pthread_barrier_init(&started, NULL, lockers + 3);
	pthread_create(&thread, NULL, poll_nothing, NULL);
	pthread_create(&thread, NULL, spin, NULL);
	for (unsigned i = 0; i < lockers; i++)
		pthread_create(&thread, NULL, take_lock, NULL);
	pthread_barrier_wait(&started);
	puts("ready");
	fflush(stdout);
	pthread_join(thread, NULL);
	return 0;
}
