#include "formats/in/perf/queue.h"

static bool earlier(const struct perf_queued *a, const struct perf_queued *b)
{
	return a->time != b->time ? a->time < b->time : a->sequence < b->sequence;
}

static void release(struct perf_queue *queue, const struct perf_queued *record)
{
	if (record->is_copy) {
		queue->copied_bytes -= record->size;
		free((void *)record->body);
	}
}

bool perf_queue_add(struct perf_queue *queue, struct perf_queued record)
{
	record.sequence = queue->sequence++;
	queue->latest = MAX(queue->latest, record.time);
	queue->copied_bytes += record.is_copy ? record.size : 0;
	if (!vector_reserve(&queue->heap, queue->heap.count + 1)) {
		release(queue, &record);
		return false;
	}

	struct perf_queued *heap = queue->heap.items;
	size_t at = queue->heap.count++;

	for (; at && earlier(&record, &heap[(at - 1) / 2]); at = (at - 1) / 2)
		heap[at] = heap[(at - 1) / 2];
	heap[at] = record;
	return true;
}

/* perf itself waits one round less, and sometimes finds records out of order. */
void perf_queue_end_round(struct perf_queue *queue)
{
	queue->round_ends[0] = queue->round_ends[1];
	queue->round_ends[1] = queue->round_ends[2];
	queue->round_ends[2] = queue->latest;
}

bool perf_queue_is_full(const struct perf_queue *queue)
{
	return queue->heap.count >= PERF_QUEUE_RECORDS ||
	       queue->copied_bytes >= PERF_QUEUE_COPIED_BYTES;
}

bool perf_queue_is_ripe(const struct perf_queue *queue)
{
	return queue->heap.count &&
	       (queue->heap.items[0].time < queue->round_ends[0] || perf_queue_is_full(queue));
}

/* A sample's fields and the top of its stack lie at its start, and the stack's true size at its
 * end. */
static void prefetch(const struct perf_queued *record)
{
	prefetch_range(record->body, MIN(record->size, 4 * KIB));
	__builtin_prefetch(record->body + record->size - MIN(record->size, 16));
}

const struct perf_queued *perf_queue_take(struct perf_queue *queue)
{
	if (!queue->heap.count)
		return NULL;

	struct perf_queued *heap = queue->heap.items;
	size_t count = --queue->heap.count, at = 0;

	release(queue, &queue->taken);
	queue->taken = heap[0];
	for (size_t child; (child = 2 * at + 1) < count; at = child) {
		child += child + 1 < count && earlier(&heap[child + 1], &heap[child]);
		if (!earlier(&heap[child], &heap[count]))
			break;
		heap[at] = heap[child];
	}
	heap[at] = heap[count];
	if (count)
		prefetch(&heap[0]);
	return &queue->taken;
}

void perf_queue_free(struct perf_queue *queue)
{
	release(queue, &queue->taken);
	vector_for_each (record, &queue->heap)
		release(queue, record);
	free(queue->heap.items);
}
