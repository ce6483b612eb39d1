#include "formats/spool/sample_records.h"

#include "formats/spool/file.h"

enum encoding {
	ULEB,
	SLEB, /* of an int32_t */
	BITS, /* adjacent bools, from the lowest bit up */
	WORDS,
};

#define FIELD(record, member, encoding)                                                   \
	{                                                                                 \
		SPOOL_RECORD_##record, encoding, offsetof(struct unspool_sample, member), \
			sizeof(((struct unspool_sample *)0)->member)                      \
	}

/* In the order of spool(5). A new one goes last in its record, where older readers pass it over. */
static const struct field {
	uint8_t record, encoding;
	uint16_t offset, size;
} sample_fields[] = {
	FIELD(DETAILS, siginfo.known, BITS),
	FIELD(DETAILS, siginfo.code, SLEB),
	FIELD(DETAILS, siginfo.word, ULEB),
	FIELD(DETAILS, thread_state, ULEB),
	FIELD(DETAILS, vectors, WORDS),
	FIELD(DETAILS, wall_time_ns, ULEB),
	FIELD(DETAILS, pac_mask, ULEB),
	FIELD(DETAILS, thread_pointer, ULEB),
	FIELD(DETAILS, is_only_thread, BITS),
	{SPOOL_RECORD_OUTCOME, BITS, offsetof(struct unspool_sample, has_returned), 2},
	FIELD(OUTCOME, duration_ns, ULEB),
	FIELD(OUTCOME, returned, ULEB),
	FIELD(OUTCOME, woken_tid, ULEB),
	FIELD(OUTCOME, allocation.series, ULEB),
	FIELD(OUTCOME, allocation.frees, ULEB),
	FIELD(OUTCOME, allocation.id, ULEB),
};

_Static_assert(offsetof(struct unspool_sample, unreturned) ==
		       offsetof(struct unspool_sample, has_returned) + 1,
	       "these two are the bits of one field");

void spool_add_words(struct buffer *out, struct unspool_words words)
{
	buffer_add_uleb(out, words.count);
	buffer_add(out, words.data, 8 * words.count);
}

struct unspool_words spool_take_words(struct cursor *fields)
{
	uint64_t count = cursor_uleb(fields);
	const void *data = cursor_take_array(fields, count, 8);

	return (struct unspool_words){data, fields->failed ? 0 : count};
}

/* For words, their count. */
static uint64_t number_of(const struct field *field, const struct unspool_sample *sample)
{
	const uint8_t *member = (const uint8_t *)sample + field->offset;
	struct cursor bytes = cursor_over(member, field->size);
	uint64_t bits = 0;

	if (field->encoding == WORDS)
		return ((const struct unspool_words *)member)->count;
	if (field->encoding == SLEB)
		return (uint64_t)(int32_t)cursor_u32(&bytes);
	if (field->encoding == ULEB)
		return cursor_uint(&bytes, field->size);
	for (size_t i = 0; i < field->size; i++)
		bits |= (uint64_t)member[i] << i;
	return bits;
}

static void add_record(struct buffer *out, enum spool_record type,
		       const struct unspool_sample *sample)
{
	const struct field *const end = sample_fields + ARRAY_SIZE(sample_fields);
	bool is_needed = false;

	for (const struct field *field = sample_fields; field < end; field++)
		is_needed |= field->record == type && number_of(field, sample);
	if (!is_needed)
		return;

	size_t start = spool_record_begin(out, type);

	for (const struct field *field = sample_fields; field < end; field++) {
		if (field->record != type)
			continue;
		if (field->encoding == WORDS)
			spool_add_words(out, *(const struct unspool_words *)((const char *)sample +
									     field->offset));
		else if (field->encoding == SLEB)
			buffer_add_sleb(out, (int64_t)number_of(field, sample));
		else
			buffer_add_uleb(out, number_of(field, sample));
	}
	spool_record_end(out, start);
}

void spool_take_sample_record(enum spool_record type, struct cursor *fields,
			      struct unspool_sample *sample)
{
	for (const struct field *field = sample_fields;
	     field < sample_fields + ARRAY_SIZE(sample_fields) && cursor_left(fields); field++) {
		uint8_t *member = (uint8_t *)sample + field->offset;

		if (field->record != type)
			continue;
		if (field->encoding == WORDS) {
			*(struct unspool_words *)member = spool_take_words(fields);
			continue;
		}

		uint64_t number = field->encoding == SLEB ? (uint64_t)cursor_sleb(fields)
							  : cursor_uleb(fields);

		for (size_t i = 0; i < field->size; i++)
			member[i] =
				field->encoding == BITS ? number >> i & 1 : number >> 8 * i & 0xff;
	}
	if ((unsigned)(sample->thread_state | 0x20) - 'a' >= 26)
		sample->thread_state = 0;
	if (sample->has_returned && sample->unreturned)
		sample->has_returned = sample->unreturned = false;
}

void spool_complete_sample(const struct recording *recording, struct unspool_sample *sample)
{
	sample->machine = recording->machine;
	sample->wall_time_ns =
		sample->wall_time_ns ?: recording_wall_time(recording, sample->time_ns);
	if (sample->flags & UNSPOOL_SAMPLE_PAC_KNOWN)
		return;
	sample->pac_mask = recording->pac_mask;
	sample->flags |= recording->pac_known ? UNSPOOL_SAMPLE_PAC_KNOWN : 0;
}

uint32_t spool_sample_flags(const struct recording *recording, const struct unspool_sample *sample)
{
	return recording->pac_known && recording->pac_mask == sample->pac_mask
		       ? sample->flags & ~UNSPOOL_SAMPLE_PAC_KNOWN
		       : sample->flags;
}

static void state_object(struct buffer *content, struct table *objects,
			 const struct chain_object *object)
{
	/* Past this an object is left out, so that a reader still takes the chunk. */
	if (!object->size || table_get_number(objects, object->hash) ||
	    content->size > SPOOL_CHUNK_LIMIT / 4)
		return;

	size_t start = spool_record_begin(content, SPOOL_RECORD_OBJECT);

	buffer_add_uleb(content, object->size);
	buffer_add(content, object->data, object->size);
	spool_record_end(content, start);
	content->failed |= !table_put_number(objects, object->hash, objects->count + 1);
}

static void add_chain(struct buffer *content, struct table *objects,
		      const struct unspool_chain *chain)
{
	for (size_t i = chain->count; i--;)
		state_object(content, objects, &chain->frames[i].object);

	size_t start = spool_record_begin(content, SPOOL_RECORD_CHAIN);

	buffer_add_string(content, chain->runtime);
	buffer_add_uleb(content, chain->version);
	buffer_add_uleb(content, chain->end);
	buffer_add_uleb(content, chain->count);
	for (size_t i = chain->count; i--;) {
		const struct chain_frame *frame = &chain->frames[i];

		buffer_add_uleb(content, frame->flags);
		buffer_add_uleb(content, frame->anchor);
		buffer_add_uleb(content, frame->object.size
						 ? table_get_number(objects, frame->object.hash)
						 : 0);
		buffer_add_uleb(content, frame->position);
	}
	spool_record_end(content, start);
}

void spool_add_sample_records(struct buffer *content, struct table *objects,
			      const struct recording *recording,
			      const struct unspool_sample *sample)
{
	struct unspool_sample own = *sample;

	if (own.wall_time_ns == recording_wall_time(recording, sample->time_ns))
		own.wall_time_ns = 0;
	if (!(spool_sample_flags(recording, sample) & UNSPOOL_SAMPLE_PAC_KNOWN))
		own.pac_mask = 0;
	if (sample->chain)
		add_chain(content, objects, sample->chain);
	add_record(content, SPOOL_RECORD_DETAILS, &own);
	add_record(content, SPOOL_RECORD_OUTCOME, &own);
}
