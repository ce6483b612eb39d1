#include "capture/sequence/map_tracker.h"

#include "capture/embed/moved_code.h"
#include "formats/recording/tasks.h"

/* Where a process can have code. */
#define LOWEST_ADDRESS (64 * 1024)
#define HIGHEST_ADDRESS BIT(48)

enum maps_state {
	MAPS_UNKNOWN,
	MAPS_COMPLETE,
	MAPS_PARTIAL, /* as good as they can be made for now */
};

/* A process as /proc shows it, which is later than the events that have been written. */
struct snapshot {
	uint32_t pid, tid;
	id_list threads;
	struct buffer text, moved_text;
	line_list lines;
};

static void snapshot_free(struct snapshot *snapshot)
{
	free(snapshot->threads.items);
	buffer_free(&snapshot->text);
	buffer_free(&snapshot->moved_text);
	free(snapshot->lines.items);
}

static int set_state(struct map_tracker *tracker, uint32_t pid, enum maps_state state,
		     struct unspool_error *error)
{
	if (state == MAPS_UNKNOWN)
		table_remove(&tracker->states, pid);
	else if (!table_put_number(&tracker->states, pid, state))
		return fail_memory(error);
	return 0;
}

/* A thread that has exited has no maps, though its process lives. */
static int read_snapshot(struct snapshot *snapshot, struct unspool_error *error)
{
	TRY(proc_threads(snapshot->pid, &snapshot->threads, error));
	for (size_t i = 0; i < snapshot->threads.count && !snapshot->lines.count; i++) {
		snapshot->tid = snapshot->threads.items[i];
		TRY(proc_code_maps(snapshot->tid, &snapshot->text, &snapshot->lines, error));
	}
	return 0;
}

static int emit_map(struct map_tracker *tracker, const struct snapshot *snapshot,
		    struct unspool_map map, struct unspool_error *error)
{
	struct event event = {
		.kind = EVENT_MAP, .pid = snapshot->pid, .tid = snapshot->tid, .map = map};

	return emitter_emit(tracker->out, event, error);
}

/* What was pinned before a loss, and is in the same place after it, was there all along. */
static int keep_proved(struct map_tracker *tracker, struct snapshot *snapshot,
		       struct unspool_error *error)
{
	const struct tasks *tasks = spool_writer_tasks(tracker->out->writer);
	const struct process *process = table_get(&tasks->processes, snapshot->pid);
	size_t count = 0;

	if (process && snapshot->lines.count)
		TRY(pinned_select(&tracker->pinned, snapshot->tid, &snapshot->lines, error));
	vector_for_each (line, &snapshot->lines) {
		const struct region *known =
			process ? map_set_find(&process->maps, line->map.start) : NULL;

		if (known && !strcmp(known->map.path, line->map.path) &&
		    known->map.start - known->map.offset == line->map.start - line->map.offset)
			snapshot->lines.items[count++] = *line;
	}
	snapshot->lines.count = count;
	return 0;
}

/* /proc already shows what records that are still waiting will map. */
static int hide_future(struct map_tracker *tracker, const struct snapshot *snapshot,
		       struct unspool_error *error)
{
	const struct event *event;

	for (size_t i = 0; (event = sideband_peek(tracker->sideband, i)); i++)
		if (event->kind == EVENT_MAP && event->pid == snapshot->pid)
			TRY(emit_map(tracker, snapshot,
				     maps_unsure(event->map.start, event->map.end), error));
	return 0;
}

static int emit_name(struct map_tracker *tracker, uint32_t pid, uint32_t tid,
		     struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct event event = {.kind = EVENT_NAME, .pid = pid, .tid = tid};

	TRY(proc_read(&text, error, "/proc/%u/task/%u/comm", pid, tid));
	if (!text.size)
		return 0;
	text.data[text.size - 1] = 0;
	event.name = (char *)text.data;
	return emitter_emit(tracker->out, event, error);
}

static int identify_all(struct map_tracker *tracker, struct snapshot *snapshot,
			struct unspool_error *error)
{
	struct modules *modules = tracker->sideband->modules;

	vector_for_each (line, &snapshot->lines)
		TRY(modules_identify(modules, snapshot->tid, line, error));
	return moved_code_restore(modules, snapshot->tid, snapshot->lines.items,
				  snapshot->lines.count, &snapshot->moved_text, error);
}

static int emit_snapshot(struct map_tracker *tracker, struct snapshot *snapshot, bool in_doubt,
			 struct unspool_error *error)
{
	uint32_t pid = snapshot->pid;

	TRY(emitter_emit(tracker->out, (struct event){.kind = EVENT_RESET, .pid = pid, .tid = pid},
			 error));
	if (in_doubt)
		TRY(emit_map(tracker, snapshot, maps_unsure(LOWEST_ADDRESS, HIGHEST_ADDRESS),
			     error));
	TRY(identify_all(tracker, snapshot, error));
	vector_for_each (line, &snapshot->lines)
		TRY(emit_map(tracker, snapshot, line->map, error));
	if (!in_doubt && snapshot->lines.count)
		TRY(hide_future(tracker, snapshot, error));
	vector_for_each (tid, &snapshot->threads)
		TRY(emit_name(tracker, pid, *tid, error));
	return 0;
}

int map_tracker_snapshot(struct map_tracker *tracker, uint32_t pid, struct unspool_error *error)
{
	CLEANUP(snapshot_free) struct snapshot snapshot = {.pid = pid, .tid = pid};
	struct sideband *sideband = tracker->sideband;

	TRY(read_snapshot(&snapshot, error));
	/* Whatever has made /proc differ from the time of the samples is then in the queue. */
	TRY(sideband_read_ahead(sideband, error));
	if (sideband_holds_start(sideband, pid))
		snapshot.lines.count = 0;

	bool in_doubt =
		sideband_is_losing(sideband) || (tracker->records_lost && !snapshot.lines.count);

	if (in_doubt)
		TRY(keep_proved(tracker, &snapshot, error));
	TRY(emit_snapshot(tracker, &snapshot, in_doubt, error));
	return set_state(tracker, pid,
			 snapshot.lines.count && !in_doubt ? MAPS_COMPLETE : MAPS_PARTIAL, error);
}

int map_tracker_preview(struct map_tracker *tracker, uint32_t pid, struct unspool_error *error)
{
	CLEANUP(snapshot_free) struct snapshot snapshot = {.pid = pid, .tid = pid};

	TRY(read_snapshot(&snapshot, error));
	return identify_all(tracker, &snapshot, error);
}

int map_tracker_settle(struct map_tracker *tracker, uint32_t pid, struct unspool_error *error)
{
	return table_get_number(&tracker->states, pid) ? 0
						       : map_tracker_snapshot(tracker, pid, error);
}

/* A child may be gone by the time that its first sample is seen, so its parent is asked. */
static int follow_fork(struct map_tracker *tracker, const struct event *event,
		       struct unspool_error *error)
{
	uint32_t parent = event->parent.pid;

	if (parent == event->pid)
		return 0;
	if (parent)
		TRY(map_tracker_settle(tracker, parent, error));

	bool complete = table_get_number(&tracker->states, parent) == MAPS_COMPLETE &&
			!tracker->sideband->open_losses;

	return set_state(tracker, event->pid, complete ? MAPS_COMPLETE : MAPS_UNKNOWN, error);
}

/* Generated code in the place of a file's is either a copy of that, or came after a dlclose. */
static int follow_map(struct map_tracker *tracker, struct event *event, struct unspool_error *error)
{
	const struct process *process =
		table_get(&spool_writer_tasks(tracker->out->writer)->processes, event->pid);
	const struct region *old =
		process ? map_set_beside(&process->maps, event->map.end - 1, false) : NULL;
	struct maps_line line = {.map = event->map};

	if (!old || old->map.end <= event->map.start || !old->map.id.size)
		return 0;
	tracker->moved_text.size = 0;
	TRY(moved_code_restore(tracker->sideband->modules, event->pid, &line, 1,
			       &tracker->moved_text, error));
	event->map = line.map;
	return 0;
}

int map_tracker_follow(struct map_tracker *tracker, struct event *event,
		       struct unspool_error *error)
{
	switch (event->kind) {
	case EVENT_FORK:
		return follow_fork(tracker, event, error);
	case EVENT_EXEC:
		return set_state(tracker, event->pid, MAPS_COMPLETE, error);
	case EVENT_RESET:
		return set_state(tracker, event->pid, MAPS_UNKNOWN, error);
	case EVENT_MAP:
		/* The record of what replaces it may be among those lost on another CPU. */
		if (tracker->sideband->open_losses)
			event->map = maps_unsure(event->map.start, event->map.end);
		return follow_map(tracker, event, error);
	case EVENT_LOSS:
		if (event->loss.kind == LOSS_RECORDS) {
			table_free(&tracker->states);
			tracker->records_lost = true;
		}
		return 0;
	default:
		return 0;
	}
}

void map_tracker_free(struct map_tracker *tracker)
{
	table_free(&tracker->states);
	pinned_cache_free(&tracker->pinned);
	buffer_free(&tracker->moved_text);
}
