/*
 * Whatever a sample depends on was in the sideband before the sample was taken. So samples need no
 * queue: each goes from the source's buffer to the writer, after the sideband up to its time.
 */
#include "capture/sequence/sequencer.h"

/* How long the sideband waits for earlier samples that another CPU is still writing. */
#define REORDER_WINDOW_NS (100 * NS_PER_MS)

/* CPUs race for places in a buffer; the loser's time moves up by the moment that it lost by. */
int timeline_emit(struct timeline *timeline, struct event event, struct unspool_error *error)
{
	event.time_ns = timeline->time_ns = MAX(timeline->time_ns, event.time_ns);
	if (event.kind == EVENT_SAMPLE)
		event.sample.time_ns = event.time_ns;
	if (event.kind == EVENT_LOSS)
		timeline->lost[event.loss.kind] += event.loss.count;
	if (event.kind == EVENT_MAP && timeline->wants_strings)
		TRY(literals_add_file(&timeline->literals, event.pid, event.map.path, error));
	TRY(jit_files_observe(&timeline->jit, &event, error));
	if (event.kind == EVENT_SAMPLE)
		spool_writer_set_life(timeline->writer, event.pid,
				      jit_files_life(&timeline->jit, event.pid));
	return spool_writer_add(timeline->writer, &event, error);
}

static uint64_t owner_key(uint32_t tid, size_t trigger, uint32_t cpu)
{
	return (uint64_t)tid << 32 | trigger << 16 | cpu;
}

static void forget_owners(struct timeline *timeline, uint32_t tid)
{
	vector_for_each (ring, &timeline->sideband->perf->rings)
		for (size_t i = 0; i < timeline->triggers->count; i++)
			table_remove(&timeline->owners, owner_key(tid, i, ring->cpu));
}

static int follow(struct timeline *timeline, struct event *event, struct unspool_error *error)
{
	if (event->kind == EVENT_KERNEL_SYMBOL)
		return kernel_names_follow(&timeline->kernel, &event->symbol, error);
	if (event->kind == EVENT_EXIT)
		forget_owners(timeline, event->tid);
	TRY(map_tracker_follow(timeline, event, error));
	TRY(timeline_emit(timeline, *event, error));
	return event->kind == EVENT_MAP
		       ? map_sweeper_consider(timeline, event->pid, event->tid, error)
		       : 0;
}

static int emit_sideband(struct timeline *timeline, uint64_t until_ns, struct unspool_error *error)
{
	struct event event;

	if (until_ns >= timeline->sideband->read_ns)
		TRY(sideband_read(timeline->sideband, error));
	while (sideband_next(timeline->sideband, until_ns, &event))
		TRY(follow(timeline, &event, error));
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
	if (event.sample.registers.layout != UNSPOOL_REGISTERS_NONE)
		TRY(map_tracker_settle(timeline, event.pid, error));
	TRY(kernel_names_state(&timeline->kernel, &event.sample, timeline->writer, error));
	if (capture->literals)
		literals_fill(&timeline->literals, &event.sample, capture->literals);
	event.sample.event = trigger->name;
	event.sample.unit = trigger->unit;
	event.sample.weight = trigger->weight ?: capture->sample.weight;
	timeline->samples++;
	TRY(timeline_emit(timeline, event, error));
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
			      .loss = {.kind = LOSS_SAMPLES, .count = source->take_lost(source)}};

	if (event.loss.count)
		TRY(timeline_emit(timeline, event, error));
	event.loss.kind = LOSS_SKIPPED;
	event.loss.count = source->take_skipped ? source->take_skipped(source) : 0;
	if (event.loss.count)
		TRY(timeline_emit(timeline, event, error));
	return more;
}

int timeline_advance(struct timeline *timeline, struct unspool_error *error)
{
	TRY(sideband_read(timeline->sideband, error));

	uint64_t now = timeline->sideband->read_ns;
	int more = emit_samples(timeline, now, error);

	TRY(more);
	TRY(emit_sideband(timeline, now - REORDER_WINDOW_NS, error));
	TRY(map_sweeper_advance(timeline, now - REORDER_WINDOW_NS, error));
	return more;
}

int timeline_finish(struct timeline *timeline, struct spool_file *file, struct unspool_error *error)
{
	TRY(emit_samples(timeline, UINT64_MAX, error));
	/* A ring that this finds full tells the next reading how much it has lost. */
	TRY(sideband_read(timeline->sideband, error));
	TRY(emit_sideband(timeline, UINT64_MAX, error));
	TRY(jit_files_finish(&timeline->jit, file, error));
	TRY(spool_writer_flush(timeline->writer, error));
	TRY(embedder_finish(timeline->sideband->modules->embedder, error));
	return spool_writer_finish(timeline->writer, error);
}

void timeline_free(struct timeline *timeline)
{
	map_tracker_free(&timeline->maps);
	map_sweeper_free(&timeline->sweeper);
	literals_free(&timeline->literals);
	jit_files_free(&timeline->jit);
	kernel_names_close(&timeline->kernel);
	table_free(&timeline->owners);
}
