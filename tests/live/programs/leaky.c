/*
 * usage: leaky ROUNDS [wait]
 * Each round leaks 4 KiB, under a hundred allocations that are freed. With `wait', it says that it
 * is ready and starts at the end of its input.
 */
#include <malloc.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#define CALLED __attribute__((noinline, used, weak))
#define KIB ((size_t)1024)
#define MIB (KIB * KIB)

void *volatile kept;

CALLED void leak(void)
{
	kept = malloc(4 * KIB);
}

CALLED void churn(size_t size)
{
	kept = malloc(size);
	free(kept);
}

/* 1 MiB stays from each function. */
CALLED void keep_of_each_kind(void)
{
	void *block = NULL;

	kept = calloc(KIB, KIB);
	kept = aligned_alloc(64, MIB);
	kept = memalign(64, MIB);
	kept = reallocarray(NULL, KIB, KIB);
	if (!posix_memalign(&block, 64, MIB))
		kept = block;
	kept = NULL;
}

/* Only the last size stays. */
CALLED void grow(void)
{
	kept = NULL;
	for (size_t size = MIB; size <= 3 * MIB; size += MIB)
		kept = realloc(kept, size);
}

CALLED void fail_to_grow(void)
{
	kept = malloc(2 * MIB);
	kept = realloc(kept, SIZE_MAX / 2);
}

static void *release(void *block)
{
	free(block);
	return NULL;
}

CALLED void hand_over(void)
{
	pthread_t thread;

	if (!pthread_create(&thread, NULL, release, malloc(8 * MIB)))
		pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
	if (argc > 2) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	for (long round = strtol(argv[1], NULL, 10); round > 0; round--) {
		leak();
		for (size_t i = 0; i < 100; i++)
			churn(16 + 4 * i);
	}
	keep_of_each_kind();
	grow();
	fail_to_grow();
	hand_over();
	return 0;
}
