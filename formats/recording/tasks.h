/* The processes and threads of a recording, as they stand after the events applied so far. */
#ifndef FORMATS_RECORDING_TASKS_H
#define FORMATS_RECORDING_TASKS_H

#include "formats/base/arena.h"
#include "formats/base/vector.h"
#include "formats/recording/event.h"
#include "formats/recording/map_set.h"

/* A thread is still sampled for a moment after its exit record, so this many are remembered. */
#define TASKS_EXITS_KEPT 4096

struct process {
	uint32_t pid;
	struct map_set maps;
	/* Serial numbers of the pool: when the maps last changed, and when they all did. */
	uint64_t version, cleared;
	uint64_t generation; /* as its last reset gave it, or 0 */
	uint64_t seen; /* the owner's; goes with the maps in a fork, and is cleared with them */
	size_t thread_count, exited_count;
	uint64_t program_key; /* of the regions of the file that it executed; 0 if unknown */
	bool is_loading;      /* that file's map is the next */
	uint64_t mark;	      /* the owner's; starts at 0 */
	void *owned;	      /* the owner's; passed to tasks.release */
};

struct thread {
	uint32_t tid;
	struct process *process;
	const char *name;	    /* or NULL */
	uint64_t exit_number;	    /* 0 while it lives */
	uint64_t mark, second_mark; /* the owner's; both start at 0 */
};

/* All zeroes is an empty one, which must not move. Paths and names last until tasks_free. */
struct tasks {
	struct table processes, threads;
	struct strings strings;
	size_t strings_in_use; /* when the unused were last dropped */
	struct map_pool pool;
	uint64_t exit_count;
	uint32_t recent_exits[TASKS_EXITS_KEPT];
	void (*release)(void *owned);
};

/* Follows one event. Kinds that say nothing about tasks are ignored. */
int tasks_apply(struct tasks *tasks, const struct event *event, struct unspool_error *error);

/* Finds or adds a thread; NULL if memory ran out. Valid until the next call on tasks. */
struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid);

/* Whether all the other threads that are known of its process have exited. */
static inline bool thread_is_last(const struct thread *thread)
{
	return thread->process->exited_count + !thread->exit_number ==
	       thread->process->thread_count;
}

/*
 * Frees the paths and names that nothing uses, if there are many. Those taken from the tasks before
 * are no longer valid, and after a failure the tasks can only be freed.
 */
int tasks_drop_unused_strings(struct tasks *tasks, struct unspool_error *error);

/* Removes all threads and processes. Their paths and names stay valid. */
void tasks_forget(struct tasks *tasks);
void tasks_free(struct tasks *tasks);

#endif
