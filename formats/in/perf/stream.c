#include "formats/in/perf/stream.h"

#include <zstd_errors.h>

#define WINDOW_SIZE (256 * KIB)
/* Types are handed out in order, and neither perf nor simpleperf is near this. */
#define TYPE_LIMIT 256

enum framing {
	FRAMING_WHOLE,
	FRAMING_SHORT,
	FRAMING_BAD,
};

/* Moves the cursor only past a whole record. */
static enum framing take_record(struct cursor *from, struct perf_record *record)
{
	struct cursor rest = *from;

	record->type = cursor_u32(&rest);
	record->misc = cursor_u16(&rest);

	size_t size = cursor_u16(&rest);

	if (rest.failed)
		return FRAMING_SHORT;
	if (record->type >= SIMPLEPERF_FIRST)
		size |= (size_t)record->misc << 16;
	if (size < sizeof(struct perf_event_header) || !record->type ||
	    (record->type & ~(uint32_t)SIMPLEPERF_FIRST) >= TYPE_LIMIT)
		return FRAMING_BAD;
	record->body = cursor_split(&rest, size - sizeof(struct perf_event_header));

	struct cursor fields = record->body;

	/*
	 * These two are followed by bytes that their size leaves out. An old simpleperf has the
	 * tracing data inside the record instead.
	 */
	if (record->type == PERF_TOOL_TRACING_DATA && cursor_left(&fields) <= 8)
		cursor_take(&rest, cursor_u32(&fields));
	if (record->type == PERF_TOOL_AUXTRACE)
		cursor_take(&rest, cursor_u64(&fields));
	if (rest.failed)
		return FRAMING_SHORT;
	*from = rest;
	return FRAMING_WHOLE;
}

static bool is_text(struct cursor bytes)
{
	while (cursor_left(&bytes)) {
		uint8_t byte = cursor_u8(&bytes);

		if (byte == '\n' && !cursor_left(&bytes))
			return true;
		if (!byte)
			break;
	}
	return false;
}

static int give_up(struct perf_stream *stream, struct reader *reader, const char *cause)
{
	reader_damage(reader, "%s%s at byte %zu: lost the records from there on (%zu bytes)",
		      stream->label, cause, (size_t)(stream->rest.at - stream->file.data),
		      cursor_left(&stream->rest));
	return 0;
}

static int finish(struct perf_stream *stream, struct reader *reader, enum framing framing)
{
	/* With 2>&1, what perf says as it ends lands in the pipe too. */
	if (cursor_left(&stream->rest) && !(stream->may_end_in_text && is_text(stream->rest)))
		return give_up(stream, reader,
			       framing == FRAMING_BAD ? "a damaged record" : "a cut record");
	return cursor_left(&stream->unpacked) ? give_up(stream, reader, "cut compressed data") : 0;
}

static int start_unpacking(struct perf_stream *stream, struct perf_record record,
			   struct unspool_error *error)
{
	if (!stream->zstd) {
		stream->zstd = ZSTD_createDStream();
		stream->window = malloc(WINDOW_SIZE);
		TRY_ALLOC(stream->zstd && stream->window, error);
	}
	if (record.type == PERF_TOOL_COMPRESSED2) {
		uint64_t size = cursor_u64(&record.body);

		record.body = cursor_over(record.body.at, MIN(size, cursor_left(&record.body)));
	}
	stream->packed = (ZSTD_inBuffer){.src = record.body.at, .size = cursor_left(&record.body)};
	stream->draining = true;
	return 0;
}

/* Adds to the unread part of the window. Returns 1, or 0 if the data is damaged. */
static int unpack(struct perf_stream *stream, struct unspool_error *error)
{
	ZSTD_outBuffer out = {stream->window, WINDOW_SIZE, cursor_left(&stream->unpacked)};

	if (out.pos == out.size)
		return 0;
	if (out.pos)
		memmove(stream->window, stream->unpacked.at, out.pos);

	size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->packed);

	if (ZSTD_getErrorCode(result) == ZSTD_error_memory_allocation)
		return fail_memory(error);
	stream->unpacked = cursor_over(stream->window, out.pos);
	stream->draining = out.pos == out.size || stream->packed.pos < stream->packed.size;
	return !ZSTD_isError(result);
}

/* Samples with stacks are pages apart and mostly of one size, so a later header can be guessed. */
static inline __attribute__((always_inline)) void prefetch_headers(struct cursor rest,
								   size_t last_size)
{
	for (size_t ahead = 1; ahead <= 4 && ahead * last_size < cursor_left(&rest); ahead++)
		__builtin_prefetch(rest.at + ahead * last_size);
}

int perf_stream_next(struct perf_stream *stream, struct reader *reader, struct perf_record *record,
		     struct unspool_error *error)
{
	for (;;) {
		enum framing framing = take_record(&stream->unpacked, record);

		if (framing == FRAMING_WHOLE)
			return 1;
		if (framing == FRAMING_BAD || stream->draining) {
			int status = framing == FRAMING_BAD ? 0 : unpack(stream, error);

			TRY(status);
			if (!status)
				return give_up(stream, reader, "damaged compressed data");
			continue;
		}
		framing = take_record(&stream->rest, record);
		if (framing != FRAMING_WHOLE)
			return finish(stream, reader, framing);
		prefetch_headers(stream->rest,
				 sizeof(struct perf_event_header) + cursor_left(&record->body));
		if (record->type != PERF_TOOL_COMPRESSED && record->type != PERF_TOOL_COMPRESSED2)
			return 1;
		TRY(start_unpacking(stream, *record, error));
	}
}

bool perf_stream_holds(const struct perf_stream *stream, const struct perf_record *record)
{
	return (uintptr_t)record->body.at - (uintptr_t)stream->file.data < stream->file.size;
}

void perf_stream_free(struct perf_stream *stream)
{
	blob_free(&stream->file);
	ZSTD_freeDStream(stream->zstd);
	free(stream->window);
}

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
 * end. gcc drops a call of a function that does nothing else. */
static inline __attribute__((always_inline)) void prefetch(const struct perf_queued *record)
{
	prefetch_stream(record->body, MIN(record->size, 4 * KIB));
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
