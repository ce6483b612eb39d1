/* Dies in the way that its argument names, while two other threads wait. */
#include "program.h"

#include <assert.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static pthread_barrier_t parked;
static sigjmp_buf recovery;

FRAME static void *wait_forever(void *unused)
{
	pthread_barrier_wait(&parked);
	while (pause())
		ESCAPE(unused);
	return NULL;
}

FRAME static void store(volatile int *where, const char *note)
{
	*where = 1;
	ESCAPE(note);
}

FRAME static size_t measure(const char *text)
{
	size_t length = strlen(text);

	NO_TAIL_CALL();
	return length;
}

FRAME static void insist(int count)
{
	assert(count < 0);
}

FRAME static void give_up(int count)
{
	if (count)
		abort();
}

FRAME static void pong(unsigned depth);

FRAME static void ping(unsigned depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		pong(depth + 1);
	NO_TAIL_CALL();
}

FRAME static void pong(unsigned depth) /* NOLINT(misc-no-recursion) */
{
	char room[40];

	ESCAPE(room);
	ping(depth + 1);
	NO_TAIL_CALL();
}

FRAME static void *overflow(void *unused)
{
	ping(1);
	return unused;
}

static void report_and_die(int number)
{
	signal(number, SIG_DFL);
	raise(number);
}

static void recover(int number)
{
	siglongjmp(recovery, number);
}

FRAME static void serve(const char *cause, int count)
{
	static const char secret[] = "ON THE HEAP";
	char *note = strdup(secret);
	pthread_t thread;

	for (char *at = note; *at; at++)
		*at |= ' ';
	if (!strcmp(cause, "reraise"))
		sigaction(SIGSEGV,
			  &(struct sigaction){.sa_handler = report_and_die, .sa_flags = SA_NODEFER},
			  NULL);
	if (!strcmp(cause, "recover"))
		signal(SIGSEGV, recover);
	if (!strcmp(cause, "library"))
		count += (int)measure((char *)(long)count);
	else if (!strcmp(cause, "assert"))
		insist(count);
	else if (!strcmp(cause, "abort"))
		give_up(count);
	else if (!strcmp(cause, "overflow"))
		overflow(NULL);
	else if (!strcmp(cause, "thread-overflow") &&
		 !pthread_create(&thread, NULL, overflow, NULL))
		pthread_join(thread, NULL);
	else if (!sigsetjmp(recovery, 1))
		store((int *)0x18, note);
	ESCAPE(count);
	free(note);
}

/* A second argument is how many MiB of heap to fill first. */
int main(int count, char **arguments)
{
	size_t size = count > 2 ? strtoul(arguments[2], NULL, 10) << 20 : 0;
	char *heap = malloc(size + 1);
	pthread_t thread;

	memset(heap, 1, size);
	ESCAPE(heap);
	pthread_barrier_init(&parked, NULL, 3);
	for (int i = 0; i < 2; i++)
		pthread_create(&thread, NULL, wait_forever, NULL);
	pthread_barrier_wait(&parked);
	serve(count > 1 ? arguments[1] : "store", count);
	free(heap);
	return 0;
}
