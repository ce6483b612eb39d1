#include "capture/sequence/upkeep.h"

#include "capture/system/proc.h"
#include "formats/recording/tasks.h"

#include <errno.h>
#include <sched.h>

/* No exit record comes if it was lost, or if the thread had left the cgroup. */
static int note_unseen_exits(struct tasks *tasks, struct unspool_error *error)
{
	AUTO_FREE VECTOR(struct event) exits = {0};

	table_for_each (slot, &tasks->threads) {
		const struct thread *thread = slot->pointer;
		struct event event = {
			.kind = EVENT_EXIT, .pid = thread->process->pid, .tid = thread->tid};

		if (!thread->exit_number && sched_getscheduler((pid_t)thread->tid) < 0 &&
		    errno == ESRCH && !vector_push(&exits, event))
			return fail_memory(error);
	}
	vector_for_each (event, &exits)
		TRY(tasks_apply(tasks, event, error));
	return 0;
}

static int forget_unknown(struct table *by_pid, const struct tasks *tasks,
			  struct unspool_error *error)
{
	AUTO_FREE id_list unknown = {0};

	table_for_each (slot, by_pid)
		if (!table_get(&tasks->processes, slot->key) &&
		    !vector_push(&unknown, (uint32_t)slot->key))
			return fail_memory(error);
	vector_for_each (pid, &unknown)
		table_remove(by_pid, *pid);
	return 0;
}

int upkeep(struct sequencer *sequencer, struct unspool_error *error)
{
	struct tasks *tasks = spool_writer_tasks(sequencer->out.writer);

	TRY(note_unseen_exits(tasks, error));
	TRY(forget_unknown(&sequencer->maps.states, tasks, error));
	TRY(forget_unknown(&sequencer->sweeper.limits, tasks, error));
	TRY(jit_files_forget_dead(&sequencer->out.jit, error));
	TRY(embedder_tidy(sequencer->sideband->modules->embedder, tasks, error));
	return tasks_drop_unused_strings(tasks, error);
}
