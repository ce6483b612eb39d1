/*
 * Whatever a sample depends on was in the sideband before the sample was taken. So samples need no
 * queue: each goes from the source's buffer to the writer, after the sideband up to its time.
 */
#include "capture/timeline.h"

#include "capture/host.h"
#include "capture/proc.h"

/* How long the sideband waits for earlier samples that another CPU is still writing. */
#define REORDER_WINDOW_NS (100 * NS_PER_MS)

enum maps_state {
	MAPS_UNKNOWN,
	MAPS_COMPLETE,
	MAPS_UNREADABLE
};

/* CPUs race for places in a buffer; the loser's time moves up by the moment that it lost by. */
static int emit(struct timeline *timeline, struct event event, struct unspool_error *error)
{
	event.time_ns = timeline->time_ns = MAX(timeline->time_ns, event.time_ns);
	if (event.kind == EVENT_SAMPLE)
		event.sample.time_ns = event.time_ns;
	if (event.kind == EVENT_LOSS)
		timeline->lost[event.loss.kind] += event.loss.count;
	if (event.kind == EVENT_MAP && timeline->wants_strings)
		TRY(literals_add_file(&timeline->literals, event.pid, event.map.path, error));
	TRY(jit_files_observe(&timeline->jit, &event, error));
	return spool_writer_add(timeline->writer, &event, error);
}

static int set_mapped(struct timeline *timeline, uint32_t pid, enum maps_state state,
		      struct unspool_error *error)
{
	if (state == MAPS_UNKNOWN)
		table_remove(&timeline->mapped, pid);
	else if (!table_put_number(&timeline->mapped, pid, state))
		return fail_memory(error);
	return 0;
}

/* Returns whether the thread has any: one that has exited doesn't, though its process lives. */
static int snapshot_maps(struct timeline *timeline, uint32_t pid, uint32_t tid,
			 struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct event event = {.kind = EVENT_MAP, .pid = pid, .tid = tid};
	struct maps_line line;

	TRY(proc_read(&text, error, "/proc/%u/maps", tid));
	for (char *rest = (char *)text.data; proc_next_map(&rest, &line);) {
		if (!line.map.executable)
			continue;
		TRY(modules_identify(timeline->sideband->modules, tid, &line, error));
		event.map = line.map;
		TRY(emit(timeline, event, error));
	}
	return text.size > 0;
}

static int snapshot_name(struct timeline *timeline, uint32_t pid, uint32_t tid,
			 struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct event event = {.kind = EVENT_NAME, .pid = pid, .tid = tid};

	TRY(proc_read(&text, error, "/proc/%u/task/%u/comm", pid, tid));
	if (!text.size)
		return 0;
	text.data[text.size - 1] = 0;
	event.name = (char *)text.data;
	return emit(timeline, event, error);
}

int timeline_snapshot(struct timeline *timeline, uint32_t pid, struct unspool_error *error)
{
	AUTO_FREE id_list tids = {0};
	/* After an exec, /proc shows another program than the one that samples up to then ran. */
	bool too_late = sideband_holds_exec(timeline->sideband, pid);
	int has_maps = false;

	TRY(emit(timeline, (struct event){.kind = EVENT_SNAPSHOT, .pid = pid, .tid = pid}, error));
	TRY(proc_threads(pid, &tids, error));
	vector_for_each (tid, &tids) {
		if (!has_maps && !too_late)
			has_maps = snapshot_maps(timeline, pid, *tid, error);
		TRY(has_maps);
		TRY(snapshot_name(timeline, pid, *tid, error));
	}
	return set_mapped(timeline, pid, has_maps ? MAPS_COMPLETE : MAPS_UNREADABLE, error);
}

static uint64_t owner_key(uint32_t tid, size_t trigger, uint32_t cpu)
{
	return (uint64_t)tid << 32 | trigger << 16 | cpu;
}

/* A child may be gone by the time that its first sample is seen, so its parent is asked. */
static int track_fork(struct timeline *timeline, const struct event *event,
		      struct unspool_error *error)
{
	uint32_t parent = event->parent.pid;

	if (parent && !table_get_number(&timeline->mapped, parent))
		TRY(timeline_snapshot(timeline, parent, error));

	bool complete = table_get_number(&timeline->mapped, parent) == MAPS_COMPLETE;

	return set_mapped(timeline, event->pid, complete ? MAPS_COMPLETE : MAPS_UNKNOWN, error);
}

/* After a loss no maps can be trusted, until an exec or a snapshot starts them afresh. */
static int track(struct timeline *timeline, const struct event *event, struct unspool_error *error)
{
	switch (event->kind) {
	case EVENT_FORK:
		return track_fork(timeline, event, error);
	case EVENT_EXEC:
		return set_mapped(timeline, event->pid, MAPS_COMPLETE, error);
	case EVENT_EXIT:
		vector_for_each (ring, &timeline->sideband->perf->rings)
			for (size_t i = 0; i < timeline->triggers->count; i++)
				table_remove(&timeline->owners,
					     owner_key(event->tid, i, ring->cpu));
		return 0;
	case EVENT_LOSS:
		if (event->loss.kind == LOSS_RECORDS) {
			table_free(&timeline->mapped);
			timeline->records_lost = true;
		}
		return 0;
	default:
		return 0;
	}
}

static int emit_sideband(struct timeline *timeline, uint64_t until_ns, struct unspool_error *error)
{
	if (until_ns >= timeline->sideband->read_ns)
		TRY(sideband_read(timeline->sideband, error));
	for (const struct event *event; (event = sideband_next(timeline->sideband, until_ns));) {
		TRY(track(timeline, event, error));
		TRY(emit(timeline, *event, error));
	}
	return 0;
}

/* Of several events that sample one thread on one CPU, the first to fire is the one that counts. */
static int is_duplicate(struct timeline *timeline, const struct capture *capture,
			struct unspool_error *error)
{
	uint64_t key = owner_key(capture->sample.tid, capture->trigger, capture->cpu);
	uint64_t owner = table_get_number(&timeline->owners, key);

	if (!owner && !table_put_number(&timeline->owners, key, capture->cookie))
		return fail_memory(error);
	return owner && owner != capture->cookie;
}

static int on_capture(void *context, struct capture *capture, struct unspool_error *error)
{
	struct timeline *timeline = context;
	const struct trigger *trigger = &timeline->triggers->items[capture->trigger];
	struct event event = {.kind = EVENT_SAMPLE,
			      .time_ns = capture->sample.time_ns,
			      .pid = capture->sample.pid,
			      .tid = capture->sample.tid,
			      .sample = capture->sample};

	/* An idle CPU, or a process outside the recorder's PID namespace. */
	if ((int32_t)event.pid <= 0)
		return 0;
	TRY(emit_sideband(timeline, event.time_ns, error));

	int duplicate = timeline->overlapping && capture->cookie
				? is_duplicate(timeline, capture, error)
				: 0;

	if (duplicate)
		return MIN(duplicate, 0);
	if (event.sample.registers.layout != UNSPOOL_REGISTERS_NONE &&
	    !table_get_number(&timeline->mapped, event.pid))
		TRY(timeline_snapshot(timeline, event.pid, error));
	TRY(kernel_names_state(&timeline->kernel, &event.sample, timeline->writer, error));
	if (capture->literals)
		literals_fill(&timeline->literals, &event.sample, capture->literals);
	event.sample.event = trigger->name;
	event.sample.unit = trigger->unit;
	event.sample.weight = trigger->weight ?: capture->sample.weight;
	timeline->samples++;
	TRY(emit(timeline, event, error));
	return embedder_observe(timeline->sideband->modules->embedder,
				spool_writer_tasks(timeline->writer), &event.sample, error);
}

static int emit_samples(struct timeline *timeline, uint64_t until_ns, struct unspool_error *error)
{
	struct source *source = timeline->source;

	TRY(kernel_names_advance(&timeline->kernel, error));

	int more = source->drain(source, until_ns, on_capture, timeline, error);

	TRY(more);

	struct event event = {.kind = EVENT_LOSS,
			      .loss = {LOSS_SAMPLES, source->take_lost(source)}};

	if (event.loss.count)
		TRY(emit(timeline, event, error));
	event.loss.kind = LOSS_SKIPPED;
	event.loss.count = source->take_skipped ? source->take_skipped(source) : 0;
	if (event.loss.count)
		TRY(emit(timeline, event, error));
	return more;
}

int timeline_advance(struct timeline *timeline, struct unspool_error *error)
{
	TRY(sideband_read(timeline->sideband, error));

	uint64_t now = timeline->sideband->read_ns;
	int more = emit_samples(timeline, now, error);

	TRY(more);
	TRY(emit_sideband(timeline, now - REORDER_WINDOW_NS, error));
	return more;
}

int timeline_finish(struct timeline *timeline, struct spool_file *file, struct unspool_error *error)
{
	TRY(emit_samples(timeline, UINT64_MAX, error));
	TRY(emit_sideband(timeline, UINT64_MAX, error));
	TRY(jit_files_finish(&timeline->jit, file, error));
	TRY(spool_writer_flush(timeline->writer, error));
	embedder_finish(timeline->sideband->modules->embedder);
	return spool_writer_finish(timeline->writer, error);
}

void timeline_free(struct timeline *timeline)
{
	table_free(&timeline->mapped);
	literals_free(&timeline->literals);
	jit_files_free(&timeline->jit);
	kernel_names_close(&timeline->kernel);
	table_free(&timeline->owners);
}
