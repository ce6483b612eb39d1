#include "unwind/cli/batch/workers.h"

#include "formats/base/pool.h"

struct crew {
	const struct batch_plan *plan;
	struct job **queue;
	size_t count;

	pthread_mutex_t lock; /* of the rest */
	size_t started, finished;
	uint64_t bytes_left, bytes_done; /* the latter without what an earlier run did */
	struct progress progress;
	struct unspool_error failure;
};

struct hand {
	struct task task;
	struct crew *crew;
};

static void note_finished(struct crew *crew, const struct job *job)
{
	char note[64];

	crew->finished++;
	crew->bytes_left -= job->size;
	crew->bytes_done += job->outcome == JOB_DONE ? job->size : 0;
	if (job->problem && job->outcome != JOB_SKIPPED) {
		progress_clear(&crew->progress);
		say("warning: %s: %s", job->name, job->problem);
	}
	if (!progress_is_due(&crew->progress))
		return;
	snprintf(note, sizeof(note), "%zu of %zu files", crew->finished, crew->count);
	progress_draw(&crew->progress,
		      (double)crew->bytes_done /
			      (double)MAX(crew->bytes_done + crew->bytes_left, 1),
		      note);
}

static void work(struct task *task)
{
	struct crew *crew = ((struct hand *)task)->crew;
	struct unspool_error error;

	pthread_mutex_lock(&crew->lock);
	while (crew->started < crew->count && !crew->failure.status) {
		struct job *job = crew->queue[crew->started++];

		pthread_mutex_unlock(&crew->lock);

		int status = job_run(job, crew->plan, &error);

		pthread_mutex_lock(&crew->lock);
		if (status < 0)
			crew->failure = error;
		else
			note_finished(crew, job);
	}
	pthread_mutex_unlock(&crew->lock);
}

static int compare_sizes(const void *a, const void *b)
{
	return COMPARE((*(struct job *const *)b)->size, (*(struct job *const *)a)->size);
}

int workers_run(struct job *jobs, size_t count, const struct batch_plan *plan, unsigned threads,
		struct unspool_error *error)
{
	AUTO_FREE struct job **queue = calloc(count + 1, sizeof(*queue));
	AUTO_FREE struct hand *hands = calloc(threads, sizeof(*hands));
	struct crew crew = {
		.plan = plan, .queue = queue, .count = count, .lock = PTHREAD_MUTEX_INITIALIZER};
	struct pool pool;

	if (!queue || !hands)
		return fail_memory(error);
	for (size_t i = 0; i < count; i++) {
		queue[i] = &jobs[i];
		crew.bytes_left += jobs[i].size;
	}
	qsort(queue, count, sizeof(*queue), compare_sizes);
	progress_start_logged(&crew.progress);
	pool_init(&pool, threads);
	for (size_t i = 0; i < threads; i++) {
		hands[i] = (struct hand){.task.run = work, .crew = &crew};
		pool_submit(&pool, &hands[i].task);
	}
	for (size_t i = threads; i-- > 0;)
		pool_wait(&pool, &hands[i].task);
	pool_destroy(&pool);
	progress_clear(&crew.progress);
	*error = crew.failure;
	return error->status;
}
