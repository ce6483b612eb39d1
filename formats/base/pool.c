#include "formats/base/pool.h"

#include <signal.h>

void pool_init(struct pool *pool, size_t width)
{
	*pool = (struct pool){.width = MAX(width, 1)};
	pthread_mutex_init(&pool->lock, NULL);
	pthread_cond_init(&pool->has_work, NULL);
	pthread_cond_init(&pool->has_finished, NULL);
}

/* Takes a task out of the queue and runs it. Called, and returns, with the lock held. */
static void run_queued(struct pool *pool, struct task *task)
{
	struct task **link = &pool->first, *before = NULL;

	for (; *link != task; link = &before->next)
		before = *link;
	*link = task->next;
	if (pool->last == task)
		pool->last = before;
	task->state = TASK_RUNNING;
	pthread_mutex_unlock(&pool->lock);
	task->run(task);
	pthread_mutex_lock(&pool->lock);
	task->state = TASK_IDLE;
	pthread_cond_broadcast(&pool->has_finished);
}

static void *work(void *argument)
{
	struct pool *pool = argument;

	pthread_mutex_lock(&pool->lock);
	while (!pool->closing) {
		if (pool->first) {
			run_queued(pool, pool->first);
			continue;
		}
		pool->idle_count++;
		pthread_cond_wait(&pool->has_work, &pool->lock);
		pool->idle_count--;
	}
	pthread_mutex_unlock(&pool->lock);
	return NULL;
}

/* Signals are the program's business, so the thread takes none. */
static void add_thread(struct pool *pool)
{
	sigset_t all, before;

	if (!vector_reserve(&pool->threads, pool->threads.count + 1))
		return;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pool->threads.count +=
		pthread_create(&pool->threads.items[pool->threads.count], NULL, work, pool) == 0;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void pool_submit(struct pool *pool, struct task *task)
{
	pthread_mutex_lock(&pool->lock);
	task->state = TASK_QUEUED;
	task->next = NULL;
	*(pool->last ? &pool->last->next : &pool->first) = task;
	pool->last = task;
	if (pool->idle_count)
		pthread_cond_signal(&pool->has_work);
	else if (pool->first != task && pool->threads.count + 1 < pool->width)
		add_thread(pool);
	pthread_mutex_unlock(&pool->lock);
}

void pool_wait(struct pool *pool, struct task *task)
{
	pthread_mutex_lock(&pool->lock);
	while (task->state != TASK_IDLE) {
		if (pool->first)
			run_queued(pool, task->state == TASK_QUEUED ? task : pool->first);
		else
			pthread_cond_wait(&pool->has_finished, &pool->lock);
	}
	pthread_mutex_unlock(&pool->lock);
}

void pool_destroy(struct pool *pool)
{
	pthread_mutex_lock(&pool->lock);
	pool->closing = true;
	pthread_cond_broadcast(&pool->has_work);
	pthread_mutex_unlock(&pool->lock);
	vector_for_each (thread, &pool->threads)
		pthread_join(*thread, NULL);
	free(pool->threads.items);
	pthread_cond_destroy(&pool->has_finished);
	pthread_cond_destroy(&pool->has_work);
	pthread_mutex_destroy(&pool->lock);
}
