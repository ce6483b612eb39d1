/* Reads a spool file chunk by chunk, and accounts for whatever is missing from it. */
#include "formats/in/spool/attachments.h"
#include "formats/in/spool/pending.h"
#include "formats/in/spool/prefetch.h"
#include "formats/in/spool/records.h"

#include <inttypes.h>

struct spool_reader {
	struct spool_attachments attachments;
	struct spool_prefetch prefetch;
	struct spool_records records;
	struct spool_pending pending;
	struct spool_chunk chunk;      /* the last one found */
	struct spool_chunk last_sound; /* all zeroes before the first */
	bool ended;
};

static bool spool_recognize(const struct reader *reader, struct cursor head)
{
	struct spool_chunk chunk = {0};
	struct unspool_error ignored;

	if (reader->is_folder)
		return false;
	return memcmp(head.at, SPOOL_MAGIC, MIN(cursor_left(&head), SPOOL_MAGIC_SIZE)) == 0 ||
	       spool_chunk_next(reader, &chunk, SPOOL_CHUNK_LIMIT, &ignored) > 0;
}

static int spool_open(struct reader *reader, struct unspool_error *error)
{
	struct spool_reader *spool = calloc(1, sizeof(*spool));

	if (!spool)
		return fail_memory(error);
	reader->state = spool;
	return spool_attachments_index(&spool->attachments, reader, error);
}

static bool closes_file(const struct spool_label *label)
{
	return label->kind == SPOOL_CHUNK_EVENTS && (label->flags & SPOOL_CHUNK_CLOSES);
}

static void report_unfinished(struct reader *reader, uint64_t offset)
{
	reader_damage(reader,
		      "the recording stops at byte %" PRIu64
		      " without its closing chunk: the recorder was killed, ran out of disk or is "
		      "still running, or the file was cut; whatever came later is lost",
		      offset);
}

/* Reports what lies between the last sound chunk and the current, sound one. */
static void report_gap(struct reader *reader, const struct spool_reader *spool)
{
	const struct spool_chunk *before = &spool->last_sound, *after = &spool->chunk;
	uint32_t sequence = before->end ? before->label.sequence + 1 : 0;
	uint64_t samples = before->label.samples_before + before->label.sample_count;

	/* Numbering starts again where two recordings were joined. */
	if (after->label.sequence < sequence || closes_file(&before->label)) {
		if (!closes_file(&before->label))
			report_unfinished(reader, before->end);
		sequence = 0;
		samples = 0;
	}
	if (after->start == before->end && after->label.sequence == sequence)
		return;
	reader_damage(reader,
		      "damaged from byte %" PRIu64 " to %" PRIu64 ": lost %" PRIu32
		      " chunk(s) with %" PRIu64 " sample(s)",
		      before->end, after->start, after->label.sequence - sequence,
		      after->label.samples_before - samples);
}

static void report_end(struct reader *reader, const struct spool_reader *spool)
{
	const struct spool_label *sound = &spool->last_sound.label, *seen = &spool->chunk.label;
	uint64_t end = spool->last_sound.end, known = seen->samples_before + seen->sample_count;
	uint64_t got = sound->samples_before + sound->sample_count;

	if (end < reader->size && known > got)
		reader_damage(reader,
			      "cut or damaged from byte %" PRIu64 " on: lost the last %" PRIu64
			      " bytes, with at least %" PRIu64 " sample(s)",
			      end, reader->size - end, known - got);
	else if (end < reader->size)
		reader_damage(reader,
			      "cut or damaged from byte %" PRIu64 " on: lost the last %" PRIu64
			      " bytes, and whatever came after them",
			      end, reader->size - end);
	else if (!closes_file(sound))
		report_unfinished(reader, end);
}

static int advance(struct reader *reader, struct spool_reader *spool, struct unspool_error *error)
{
	const struct fetched_chunk *fetched;
	int status = spool_prefetch_next(&spool->prefetch, reader, &fetched, error);

	if (status == 0) {
		spool->ended = true;
		report_end(reader, spool);
		return spool_pending_close(&spool->pending, reader,
					   closes_file(&spool->last_sound.label), error);
	}
	TRY(status);
	spool->chunk = fetched->chunk;
	if (spool->chunk.label.content_size > SPOOL_CHUNK_LIMIT)
		reader_damage(reader, "the chunk at byte %" PRIu64 " is past the limit of %zu MiB",
			      spool->chunk.start, SPOOL_CHUNK_LIMIT / MIB);
	if (!fetched->status)
		return 0;
	report_gap(reader, spool);
	if (spool->chunk.start != spool->last_sound.end ||
	    spool->chunk.label.sequence != spool->last_sound.label.sequence + 1)
		spool_pending_break(&spool->pending);
	spool->last_sound = spool->chunk;
	reader->progress = (double)spool->chunk.start / (double)reader->size;
	reader->loan = fetched->content;
	if (spool->chunk.label.kind != SPOOL_CHUNK_EVENTS)
		return spool_pending_add(&spool->pending, reader, &spool->chunk,
					 reader->loan ? &reader->loan->bytes : NULL, error);
	spool_records_start(&spool->records, &reader->loan->bytes);
	return 0;
}

static void report_malformed(struct reader *reader, struct spool_reader *spool)
{
	if (!spool->records.rest.failed)
		return;
	spool->records.rest.failed = false;
	spool_pending_break(&spool->pending);
	if (spool->ended)
		reader_damage(reader,
			      "a chunk of waits and calls under way has a malformed record: "
			      "the rest of them are lost");
	else
		reader_damage(reader,
			      "the chunk at byte %" PRIu64
			      " has a malformed record: the rest of its %" PRIu32
			      " sample(s) are lost",
			      spool->chunk.start, spool->chunk.label.sample_count);
}

/* The waits and calls that were under way at the end, with the maps and names that they need. */
static int next_unsettled(struct reader *reader, struct spool_reader *spool, struct event *event,
			  struct unspool_error *error)
{
	const struct unspool_ending ending = reader->recording.ending;

	for (;;) {
		int status = spool_records_next(&spool->records, reader, event, error);

		TRY(status);
		reader->recording.ending = ending;
		if (status &&
		    (event->kind == EVENT_SAMPLE ? spool_pending_complete(&spool->pending, event)
						 : event->kind != EVENT_SETTLED))
			return 1;
		if (status)
			continue;
		report_malformed(reader, spool);

		const struct spool_chunk *chunk = spool_pending_next(&spool->pending);

		if (!chunk)
			return 0;
		TRY(spool_prefetch_again(&spool->prefetch, reader, chunk, &reader->loan, error));
		spool_records_start(&spool->records, &reader->loan->bytes);
	}
}

static int spool_next(struct reader *reader, struct event *event, struct unspool_error *error)
{
	struct spool_reader *spool = reader->state;

	while (!spool->ended) {
		int status = spool_records_next(&spool->records, reader, event, error);

		if (status > 0 && event->kind == EVENT_SETTLED) {
			spool_pending_settle(&spool->pending, event->settled);
			continue;
		}
		event->pending = (struct pending){0};
		if (status)
			return status;
		report_malformed(reader, spool);
		TRY(advance(reader, spool, error));
	}
	return next_unsettled(reader, spool, event, error);
}

static uint64_t spool_find_file(const struct reader *reader, const struct file_request *request)
{
	const struct spool_reader *spool = reader->state;

	return spool_attachments_find(&spool->attachments, &request->key);
}

static int spool_load_file(const struct reader *reader, const struct file_request *request,
			   struct blob *content, struct unspool_error *error)
{
	const struct spool_reader *spool = reader->state;

	return spool_attachments_load(&spool->attachments, reader, &request->key, content, error);
}

static void spool_close(struct reader *reader)
{
	struct spool_reader *spool = reader->state;

	if (!spool)
		return;
	spool_attachments_free(&spool->attachments);
	spool_prefetch_free(&spool->prefetch, reader);
	spool_records_free(&spool->records);
	spool_pending_free(&spool->pending);
	free(spool);
}

const struct reader_format spool_format = {
	.name = "spool",
	.carries_jit_names = true,
	.recognize = spool_recognize,
	.open = spool_open,
	.next = spool_next,
	.find_file = spool_find_file,
	.load_file = spool_load_file,
	.close = spool_close,
};
