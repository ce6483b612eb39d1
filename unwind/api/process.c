/* Unwinds samples that the caller holds in memory, with no recording. */
#include "unwind/api/caller_data.h"
#include "unwind/api/session.h"

struct unspool_process {
	struct unspool *session;
	struct tasks tasks;
	struct spaces spaces;
	struct space *space;
	struct unwinder *unwinder;
	struct unspool_origin origin;
	struct owned_stack last;
	uint64_t sample_count;
};

/* The maps may come in any order, and later ones replace what they overlap. */
static int make_space(struct unspool_process *process, const struct unspool_map *maps, size_t count,
		      struct unspool_error *error)
{
	const struct thread *thread = tasks_thread(&process->tasks, 0, 0);
	struct event event;

	if (!thread || !process->unwinder)
		return fail_memory(error);
	for (size_t i = 0; i < count; i++) {
		TRY(caller_map_event(0, &maps[i], &event, error));
		TRY(tasks_apply(&process->tasks, &event, error));
	}
	TRY(spaces_renew_finder(&process->spaces, error));
	return spaces_get(&process->spaces, thread->process, &process->space, error);
}

int unspool_process_new(struct unspool *session, const struct unspool_map *maps, size_t count,
			struct unspool_process **result, struct unspool_error *error)
{
	struct unspool_process *process = calloc(1, sizeof(*process));

	*result = NULL;
	if (!process)
		return fail_memory(error);
	process->session = session;
	process->spaces.catalog = &session->catalog;
	process->unwinder = session_borrow_unwinder(session);

	int status = make_space(process, maps, count, error);

	if (status < 0)
		unspool_process_free(process);
	else
		*result = process;
	return status;
}

int unspool_unwind(struct unspool_process *process, const struct unspool_sample *sample,
		   const struct unspool_stack **stack, struct unspool_error *error)
{
	TRY(caller_check_sample(sample, error));
	if (spaces_are_full(&process->spaces))
		TRY(spaces_renew_finder(&process->spaces, error));
	process->origin.space = process->space;
	process->last.stack = (struct unspool_stack){
		.sample = sample, .index = process->sample_count++, .origin = &process->origin};
	TRY(unwinder_start(process->unwinder, process->space, NULL, &process->last, error));
	TRY(unwinder_run(process->unwinder, process->session->engine, process->space,
			 &process->last, error));
	*stack = &process->last.stack;
	return 0;
}

void unspool_process_free(struct unspool_process *process)
{
	if (!process)
		return;
	if (process->space)
		space_release(process->space);
	if (process->unwinder)
		session_return_unwinder(process->session, process->unwinder);
	tasks_free(&process->tasks);
	spaces_free(&process->spaces);
	owned_stack_free(&process->last);
	free(process->origin.frames.items);
	free(process);
}
