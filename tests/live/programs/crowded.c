/*
 * Three threads share one CPU, and work and sleep by turns. A fourth waits for the main thread to
 * wake it. Each prints its name, its ID and the nanoseconds of its life.
 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define CALLED __attribute__((noinline, used, weak))
#define TURNS 10
#define WORKERS 3

static sem_t gate;

static long read_clock(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000 + time.tv_nsec;
}

CALLED void compute(void)
{
	for (long start = read_clock(CLOCK_THREAD_CPUTIME_ID);
	     read_clock(CLOCK_THREAD_CPUTIME_ID) - start < 25000000;)
		for (volatile int i = 0; i < 10000; i++)
			;
}

CALLED int rest(void)
{
	return usleep(20000) + 1;
}

CALLED int await_gate(void)
{
	return sem_wait(&gate) + 1;
}

CALLED int open_gate(void)
{
	return sem_post(&gate) + 1;
}

static void *live(void *waits)
{
	long start = read_clock(CLOCK_MONOTONIC);

	for (int i = 0; i < TURNS; i++) {
		if (waits) {
			await_gate();
			continue;
		}
		compute();
		rest();
	}
	printf("%s %d %ld\n", waits ? "waiter" : "worker", gettid(),
	       read_clock(CLOCK_MONOTONIC) - start);
	return NULL;
}

int main(void)
{
	pthread_t threads[WORKERS + 1];
	cpu_set_t one;

	CPU_ZERO(&one);
	CPU_SET(sched_getcpu(), &one);
	sched_setaffinity(0, sizeof(one), &one);
	sem_init(&gate, 0, 0);
	for (int i = 0; i <= WORKERS; i++)
		pthread_create(&threads[i], NULL, live, i ? NULL : &gate);
	for (int i = 0; i < TURNS; i++) {
		usleep(60000);
		open_gate();
	}
	for (int i = 0; i <= WORKERS; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
