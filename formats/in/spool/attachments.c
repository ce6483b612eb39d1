#include "formats/in/spool/attachments.h"

struct attachment {
	/* The first `whole` chunks are usable; the rest belong to a copy that hasn't closed yet. */
	VECTOR(struct spool_chunk) chunks;
	size_t whole;
	uint64_t breaks_at_start;
};

/* `breaks` counts the places so far where chunks may be missing. */
static bool add_chunk(struct spool_attachments *index, const struct spool_chunk *chunk,
		      uint64_t breaks)
{
	const struct spool_label *label = &chunk->label;
	uint64_t key = attachment_key_hash(&label->attachment);
	struct attachment *attachment = table_get(&index->by_key, key);

	if (!attachment) {
		attachment = calloc(1, sizeof(*attachment));
		if (!attachment || !table_put(&index->by_key, key, attachment)) {
			free(attachment);
			return false;
		}
	}
	if (label->flags & SPOOL_CHUNK_OPENS) {
		attachment->chunks.count = attachment->whole;
		attachment->breaks_at_start = breaks;
	} else if (attachment->chunks.count == attachment->whole) {
		return true;
	}
	if (!vector_push(&attachment->chunks, *chunk))
		return false;
	if (!(label->flags & SPOOL_CHUNK_CLOSES) || attachment->breaks_at_start != breaks)
		return true;
	if (label->attachment.kind == ATTACHMENT_ELF ||
	    label->attachment.kind == ATTACHMENT_DEBUG ||
	    label->attachment.kind >= ATTACHMENT_NAMES) {
		attachment->chunks.count -= attachment->whole;
		memmove(attachment->chunks.items, attachment->chunks.items + attachment->whole,
			attachment->chunks.count * sizeof(*chunk));
	}
	attachment->whole = attachment->chunks.count;
	return true;
}

int spool_attachments_index(struct spool_attachments *index, const struct reader *reader,
			    struct unspool_error *error)
{
	struct spool_chunk chunk = {0};
	uint64_t breaks = 0;
	uint32_t sequence = 0;
	int status;

	while ((status = spool_chunk_next(reader, &chunk, reader->size, error)) > 0) {
		if (chunk.label.version > SPOOL_VERSION)
			return fail(error,
				    "%s is in spool format %u, and this unspool reads up to %u; "
				    "use a newer one",
				    reader->name, chunk.label.version, SPOOL_VERSION);
		breaks += chunk.label.sequence != sequence;
		sequence = chunk.label.sequence + 1;
		if (chunk.label.kind == SPOOL_CHUNK_ATTACHMENT && chunk.end <= reader->size &&
		    !add_chunk(index, &chunk, breaks))
			return fail_memory(error);
	}
	return status;
}

uint64_t spool_attachments_find(const struct spool_attachments *index,
				const struct attachment_key *key)
{
	uint64_t fingerprint = attachment_key_hash(key);
	const struct attachment *attachment = table_get(&index->by_key, fingerprint);

	if (!attachment || !attachment->whole)
		return 0;
	for (size_t i = 0; i < attachment->whole; i++) {
		const struct spool_label *label = &attachment->chunks.items[i].label;

		fingerprint =
			hash_mix(fingerprint, (uint64_t)label->frame_size << 32 | label->frame_crc);
	}
	return fingerprint | 1;
}

/* Returns 1, or 0 if the records are malformed. */
static int place_records(const struct buffer *chunk, struct blob *content,
			 struct unspool_error *error)
{
	struct cursor records = cursor_over(chunk->data, chunk->size), fields;

	while (cursor_left(&records)) {
		if (spool_take_record(&records, &fields) != SPOOL_RECORD_FILE_DATA)
			continue;

		uint64_t file_size = cursor_uleb(&fields), offset = cursor_uleb(&fields);
		uint64_t size = cursor_uleb(&fields);
		const uint8_t *bytes = cursor_take(&fields, size);

		if (fields.failed || file_size > SPOOL_ATTACHMENT_LIMIT ||
		    !range_fits(offset, size, file_size))
			return 0;
		if (file_size > content->size)
			TRY(blob_resize(content, file_size, error));
		if (size)
			memcpy(content->data + offset, bytes, size);
	}
	return !records.failed;
}

int spool_attachments_load(const struct spool_attachments *index, const struct reader *reader,
			   const struct attachment_key *key, struct blob *content,
			   struct unspool_error *error)
{
	CLEANUP(spool_unpacker_free) struct spool_unpacker unpacker = {0};
	CLEANUP(buffer_free) struct buffer records = {0};
	const struct attachment *attachment = table_get(&index->by_key, attachment_key_hash(key));
	int status = attachment && attachment->whole;

	*content = (struct blob){0};
	for (size_t i = 0; status > 0 && i < attachment->whole; i++) {
		status = spool_chunk_unpack(reader, &attachment->chunks.items[i], &unpacker,
					    &records, error);
		if (status > 0)
			status = place_records(&records, content, error);
	}
	if (status > 0)
		return 0;
	blob_free(content);
	return status ?: fail(error, "the copy in the recording is damaged");
}

void spool_attachments_free(struct spool_attachments *index)
{
	table_for_each (slot, &index->by_key) {
		struct attachment *attachment = slot->pointer;

		free(attachment->chunks.items);
		free(attachment);
	}
	table_free(&index->by_key);
}
