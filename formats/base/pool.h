/*
 * Threads that run tasks in the order given. Whoever waits for a task runs tasks meanwhile, so the
 * work gets done even if no thread can be started.
 */
#ifndef FORMATS_BASE_POOL_H
#define FORMATS_BASE_POOL_H

#include "formats/base/vector.h"

#include <pthread.h>

static inline void unlock_pointed(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

/* Holds a mutex to the end of the block. */
#define LOCK(mutex)                \
	pthread_mutex_lock(mutex); \
	CLEANUP(unlock_pointed) __attribute__((unused)) pthread_mutex_t *locked = (mutex)

/* Set `run` and zero the rest. A task must not wait for another. */
struct task {
	void (*run)(struct task *task);
	enum {
		TASK_IDLE,
		TASK_QUEUED,
		TASK_RUNNING
	} state;
	struct task *next;
};

struct pool {
	size_t width; /* how many tasks may run at once, counting one waiting thread */
	pthread_mutex_t lock;
	pthread_cond_t has_work, has_finished;
	struct task *first, *last;
	VECTOR(pthread_t) threads; /* started as work piles up */
	size_t idle_count;
	bool closing;
};

void pool_init(struct pool *pool, size_t width);

/* The task must be idle, and stay where it is until it has been waited for. */
void pool_submit(struct pool *pool, struct task *task);

/* Returns once the task is idle again. */
void pool_wait(struct pool *pool, struct task *task);

/* Every task must have been waited for. */
void pool_destroy(struct pool *pool);

#endif
