#include "capture/sideband.h"

#include "capture/host.h"
#include "formats/id.h"

#include <sys/sysmacros.h>

const struct perf_event_attr sideband_attr = {
	.type = PERF_TYPE_SOFTWARE,
	.config = PERF_COUNT_SW_DUMMY,
	.exclude_kernel = 1, /* which any user may ask for */
	.mmap = 1,
	.mmap2 = 1,
	.build_id = 1,
	.comm = 1,
	.comm_exec = 1,
	.task = 1,
};

/* Takes over text, which may be NULL. */
static int enqueue(struct sideband *sideband, struct event event, char *text,
		   struct unspool_error *error)
{
	/* A process outside the recorder's PID namespace has no number here. */
	if (event.kind != EVENT_LOSS && (int32_t)event.pid <= 0) {
		free(text);
		return 0;
	}
	if (vector_push(&sideband->queue, (struct queued_event){event, sideband->arrivals++, text}))
		return 0;
	free(text);
	return fail_memory(error);
}

static struct event take_thread(struct perf_record *record, enum event_kind kind)
{
	struct event event = {.kind = kind, .time_ns = record->time_ns};

	event.pid = cursor_u32(&record->body);
	event.tid = cursor_u32(&record->body);
	return event;
}

/* The kernel gives a build ID if it has one at hand, and otherwise a device and an inode. */
static void take_file_identity(struct perf_record *record, struct maps_line *line)
{
	struct cursor field = cursor_split(&record->body, 24);

	if (record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID) {
		size_t size = cursor_u32(&field) & 0xff;

		line->map.id = id_from_bytes(field.at, MIN(size, cursor_left(&field)));
	} else {
		uint32_t major = cursor_u32(&field), minor = cursor_u32(&field);

		line->device = makedev(major, minor);
		line->inode = cursor_u64(&field);
	}
}

static int add_map(struct sideband *sideband, struct perf_record *record,
		   struct unspool_error *error)
{
	struct event event = take_thread(record, EVENT_MAP);
	struct maps_line line = {.map.executable = true};

	line.map.start = cursor_u64(&record->body);
	line.map.end = line.map.start + cursor_u64(&record->body);
	line.map.offset = cursor_u64(&record->body);
	take_file_identity(record, &line);
	cursor_take(&record->body, 8); /* protection and flags */

	char *path = strdup(cursor_string(&record->body));

	if (!path)
		return fail_memory(error);
	maps_strip_deleted(path);
	if (!strcmp(path, "//anon")) {
		*path = 0;
		line.map.offset = 0;
	}
	line.map.path = path;
	if (modules_identify(sideband->modules, event.tid, &line, error) < 0) {
		free(path);
		return error->status;
	}
	event.map = line.map;
	return enqueue(sideband, event, path, error);
}

static int add_name(struct sideband *sideband, struct perf_record *record,
		    struct unspool_error *error)
{
	struct event event = take_thread(record, EVENT_EXEC);

	if (record->misc & PERF_RECORD_MISC_COMM_EXEC)
		TRY(enqueue(sideband, event, NULL, error));

	char *name = strdup(cursor_string(&record->body));

	event.kind = EVENT_NAME;
	event.name = name;
	return name ? enqueue(sideband, event, name, error) : fail_memory(error);
}

static int add_task(struct sideband *sideband, struct perf_record *record, enum event_kind kind,
		    struct unspool_error *error)
{
	struct event event = {.kind = kind, .time_ns = record->time_ns};

	event.pid = cursor_u32(&record->body);
	event.parent.pid = cursor_u32(&record->body);
	event.tid = cursor_u32(&record->body);
	event.parent.tid = cursor_u32(&record->body);
	modules_note_task(sideband->modules, &event);
	return enqueue(sideband, event, NULL, error);
}

static int add_loss(struct sideband *sideband, uint64_t time_ns, enum loss_kind kind,
		    uint64_t count, struct unspool_error *error)
{
	struct event event = {.kind = EVENT_LOSS, .time_ns = time_ns, .loss = {kind, count}};

	return count ? enqueue(sideband, event, NULL, error) : 0;
}

/*
 * The kernel stops an event that fires too often until the next tick. A longer pause than any
 * tick means that the thread was off the CPU, and had nothing to miss.
 */
static int end_throttle(struct sideband *sideband, int cpu, uint64_t time_ns,
			struct unspool_error *error)
{
	const uint64_t longest_tick_ns = 10 * NS_PER_MS;
	uint64_t since = table_get_number(&sideband->throttled, cpu);
	uint64_t missed = since ? MIN(time_ns - since, longest_tick_ns) / sideband->period_ns : 0;

	table_remove(&sideband->throttled, cpu);
	return add_loss(sideband, time_ns, LOSS_SAMPLES, missed, error);
}

static int add_record(struct sideband *sideband, int cpu, struct perf_record *record,
		      struct unspool_error *error)
{
	switch (record->type) {
	case PERF_RECORD_MMAP2:
		return add_map(sideband, record, error);
	case PERF_RECORD_COMM:
		return add_name(sideband, record, error);
	case PERF_RECORD_FORK:
		return add_task(sideband, record, EVENT_FORK, error);
	case PERF_RECORD_EXIT:
		return add_task(sideband, record, EVENT_EXIT, error);
	case PERF_RECORD_LOST:
		/* It is written when there is room again; the loss began after the record before.
		 */
		cursor_u64(&record->body);
		return add_loss(sideband, record->previous_time_ns, LOSS_RECORDS,
				cursor_u64(&record->body), error);
	case PERF_RECORD_THROTTLE:
		if (!table_put_number(&sideband->throttled, cpu, record->time_ns))
			return fail_memory(error);
		return 0;
	case PERF_RECORD_UNTHROTTLE:
		return end_throttle(sideband, cpu, record->time_ns, error);
	default:
		return 0;
	}
}

static int compare_queued(const void *left, const void *right)
{
	const struct queued_event *a = left, *b = right;
	int by_time = COMPARE(a->event.time_ns, b->event.time_ns);

	return by_time ? by_time : COMPARE(a->order, b->order);
}

static void drop_first(struct sideband *sideband, size_t count)
{
	struct queued_event *items = sideband->queue.items;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		free(items[i].text);
	sideband->queue.count -= count;
	memmove(items, items + count, sideband->queue.count * sizeof(*items));
	sideband->taken = 0;
}

/*
 * The kernel owns up to a loss only with the ring's next record, which may never come. So a ring
 * that was full yields a loss of no known size at once.
 */
static int read_ring(struct sideband *sideband, struct perf_ring *ring, struct unspool_error *error)
{
	struct event loss = {.kind = EVENT_LOSS, .loss.kind = LOSS_RECORDS};
	struct perf_record record;

	while (ring->time_ns <= sideband->read_ns && perf_read(sideband->perf, ring, &record))
		TRY(add_record(sideband, ring->cpu, &record, error));
	if (!ring->overflowed)
		return 0;
	ring->overflowed = false;
	loss.time_ns = ring->time_ns;
	return enqueue(sideband, loss, NULL, error);
}

int sideband_read(struct sideband *sideband, struct unspool_error *error)
{
	uint64_t arrivals = sideband->arrivals;

	drop_first(sideband, sideband->taken);
	sideband->read_ns = host_now();
	vector_for_each (ring, &sideband->perf->rings)
		TRY(read_ring(sideband, ring, error));
	if (sideband->arrivals != arrivals)
		vector_sort(&sideband->queue, compare_queued);
	return 0;
}

const struct event *sideband_next(struct sideband *sideband, uint64_t until_ns)
{
	if (sideband->taken == sideband->queue.count ||
	    sideband->queue.items[sideband->taken].event.time_ns > until_ns)
		return NULL;
	return &sideband->queue.items[sideband->taken++].event;
}

bool sideband_holds_exec(const struct sideband *sideband, uint32_t pid)
{
	for (size_t i = sideband->taken; i < sideband->queue.count; i++) {
		const struct event *event = &sideband->queue.items[i].event;

		if (event->kind == EVENT_EXEC && event->pid == pid)
			return true;
	}
	return false;
}

void sideband_free(struct sideband *sideband)
{
	drop_first(sideband, sideband->queue.count);
	free(sideband->queue.items);
	table_free(&sideband->throttled);
}
