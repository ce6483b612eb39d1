#include "capture/sequence/map_sweeper.h"

#include "capture/system/host.h"
#include "formats/recording/tasks.h"

#define FIRST_LIMIT 256

struct comparison {
	const struct sweep *sweep;
	size_t next_live;
	bool after_dead;
	VECTOR(struct unspool_map) dead; /* runs of neighbours */
};

static const struct process *find_process(struct map_sweeper *sweeper, uint32_t pid)
{
	return table_get(&spool_writer_tasks(sweeper->out->writer)->processes, pid);
}

int map_sweeper_consider(struct map_sweeper *sweeper, uint32_t pid, uint32_t tid,
			 struct unspool_error *error)
{
	const struct process *process = find_process(sweeper, pid);
	size_t count = map_set_totals(&process->maps).count;
	CLEANUP(buffer_free) struct buffer text = {0};

	if (count < FIRST_LIMIT || count < table_get_number(&sweeper->limits, pid))
		return 0;
	if (!table_put_number(&sweeper->limits, pid, UINT64_MAX) ||
	    !vector_push(&sweeper->pending,
			 (struct sweep){.pid = pid, .version = process->version}))
		return fail_memory(error);

	struct sweep *sweep = &sweeper->pending.items[sweeper->pending.count - 1];

	TRY(proc_code_maps(tid, &text, &sweep->live, error));
	if (!sweep->live.count)
		TRY(proc_code_maps(pid, &text, &sweep->live, error));
	sweep->due_ns = host_now();
	return 0;
}

static int compare_region(void *context, struct region *region, struct unspool_error *error)
{
	struct comparison *self = context;
	const line_list *live = &self->sweep->live;
	const struct unspool_map *map = &region->map;
	bool follows_dead = self->after_dead;

	while (self->next_live < live->count && live->items[self->next_live].map.end <= map->start)
		self->next_live++;
	self->after_dead = region->serial <= self->sweep->version &&
			   (self->next_live == live->count ||
			    live->items[self->next_live].map.start >= map->end);
	if (!self->after_dead)
		return 0;
	if (follows_dead)
		self->dead.items[self->dead.count - 1].end = map->end;
	else if (!vector_push(
			 &self->dead,
			 (struct unspool_map){.start = map->start, .end = map->end, .path = ""}))
		return fail_memory(error);
	return 0;
}

static int remove_dead(struct map_sweeper *sweeper, const struct process *process,
		       const struct sweep *sweep, struct unspool_error *error)
{
	struct comparison comparison = {.sweep = sweep};
	struct event event = {.kind = EVENT_MAP, .pid = sweep->pid, .tid = sweep->pid};
	int status = map_set_visit(&process->maps, 0, compare_region, &comparison, error);

	for (size_t i = 0; i < comparison.dead.count && !status; i++) {
		event.map = comparison.dead.items[i];
		status = emitter_emit(sweeper->out, event, error);
	}
	free(comparison.dead.items);
	return status;
}

static int finish_sweep(struct map_sweeper *sweeper, const struct sweep *sweep,
			struct unspool_error *error)
{
	const struct process *process = find_process(sweeper, sweep->pid);
	struct table *limits = &sweeper->limits;

	table_remove(limits, sweep->pid);
	if (!process || process->cleared > sweep->version)
		return 0;
	if (sweep->live.count)
		TRY(remove_dead(sweeper, process, sweep, error));
	return table_put_number(limits, sweep->pid, 2 * map_set_totals(&process->maps).count + 1)
		       ? 0
		       : fail_memory(error);
}

int map_sweeper_advance(struct map_sweeper *sweeper, uint64_t until_ns, struct unspool_error *error)
{
	struct sweep *first = sweeper->pending.items;

	while (sweeper->pending.count && first->due_ns <= until_ns) {
		TRY(finish_sweep(sweeper, first, error));
		free(first->live.items);
		memmove(first, first + 1, --sweeper->pending.count * sizeof(*first));
	}
	return 0;
}

void map_sweeper_free(struct map_sweeper *sweeper)
{
	vector_for_each (sweep, &sweeper->pending)
		free(sweep->live.items);
	free(sweeper->pending.items);
	table_free(&sweeper->limits);
}
