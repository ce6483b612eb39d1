/* The framing of a spool file, shared by its reader and its writer. spool(5) specifies it. */
#ifndef FORMATS_SPOOL_FRAMING_H
#define FORMATS_SPOOL_FRAMING_H

#include "formats/recording/event.h"

#define SPOOL_VERSION 1
#define SPOOL_LABEL_SIZE 96
/* A skippable zstd frame's magic number and length, and our name. */
#define SPOOL_MAGIC "\x55\x2a\x4d\x18\x58\0\0\0unspool"
#define SPOOL_MAGIC_SIZE 16

/* Writers end a chunk at the first; readers refuse one past the second. Both before compression. */
#define SPOOL_CHUNK_TARGET (2 * MIB)
#define SPOOL_CHUNK_LIMIT (64 * MIB)
#define SPOOL_SPAN_LIMIT (1 << 21)
#define SPOOL_PENDING_LIMIT (1 << 20)
#define SPOOL_STRING_LIMIT 64
#define SPOOL_ATTACHMENT_LIMIT (UINT64_C(16384) * MIB)

enum spool_record {
	SPOOL_RECORD_HEADER = 1,
	SPOOL_RECORD_EVENT_TYPE,
	SPOOL_RECORD_SAMPLE,
	SPOOL_RECORD_MAP,
	SPOOL_RECORD_FORK,
	SPOOL_RECORD_EXEC,
	SPOOL_RECORD_RESET,
	SPOOL_RECORD_EXIT,
	SPOOL_RECORD_NAME,
	SPOOL_RECORD_LOSS,
	SPOOL_RECORD_KERNEL_SYMBOL,
	SPOOL_RECORD_FILE_DATA,
	SPOOL_RECORD_OBJECT,
	SPOOL_RECORD_CHAIN,
	SPOOL_RECORD_DETAILS,
	SPOOL_RECORD_OUTCOME,
	SPOOL_RECORD_FREE,
	SPOOL_RECORD_ENDING,
	SPOOL_RECORD_PENDING,
	SPOOL_RECORD_SETTLED,
};

enum spool_chunk_kind {
	SPOOL_CHUNK_EVENTS,
	SPOOL_CHUNK_ATTACHMENT,
	SPOOL_CHUNK_PENDING,  /* provisional samples */
	SPOOL_CHUNK_PROGRESS, /* only a time, until which those have lasted */
};

enum spool_chunk_flags {
	SPOOL_CHUNK_CLOSES = 1 << 0, /* the last chunk of a finished file or attachment */
	SPOOL_CHUNK_OPENS = 1 << 1,  /* the first chunk of an attachment */
	SPOOL_CHUNK_COUNTS = 1 << 2, /* it has frees, or tells of lost samples */
};

/* What precedes each chunk, so that a reader can index, skip and resynchronise without zstd. */
struct spool_label {
	uint16_t version;
	uint8_t kind, flags;
	uint32_t sequence;
	uint32_t frame_size, content_size, frame_crc;
	uint32_t sample_count;
	uint64_t samples_before;
	struct attachment_key attachment;
};

/* A file without such a chunk is blank: it adds nothing to any report. */
static inline bool spool_label_has_findings(const struct spool_label *label)
{
	return label->sample_count || label->kind == SPOOL_CHUNK_PENDING ||
	       (label->flags & SPOOL_CHUNK_COUNTS);
}

/* The time of a chunk of progress, and 0 for any other. */
uint64_t spool_label_progress(const struct spool_label *label);
struct spool_label spool_label_of_progress(uint64_t time_ns);

uint64_t attachment_key_hash(const struct attachment_key *key);

void spool_label_encode(const struct spool_label *label, uint8_t bytes[SPOOL_LABEL_SIZE]);
/* False unless the magic number and the label's own checksum are right. */
bool spool_label_decode(const uint8_t bytes[SPOOL_LABEL_SIZE], struct spool_label *label);

#endif
