#include "formats/spool/framing.h"

#include "formats/base/id.h"
#include "formats/base/table.h"

#include <libdeflate.h>

struct stored_label {
	uint8_t magic[SPOOL_MAGIC_SIZE];
	uint16_t version;
	uint8_t kind, flags;
	uint32_t sequence;
	uint32_t frame_size, content_size, frame_crc;
	uint32_t sample_count;
	uint64_t samples_before;
	uint32_t pid;
	uint8_t attachment_kind, id_size, id_is_hash, unused[5];
	uint8_t id[32];
	uint32_t crc;
};

_Static_assert(sizeof(struct stored_label) == SPOOL_LABEL_SIZE, "the label has no padding");

uint64_t attachment_key_hash(const struct attachment_key *key)
{
	return hash_mix(hash_mix(id_hash(&key->id), key->kind), key->pid);
}

uint64_t spool_label_progress(const struct spool_label *label)
{
	return label->kind == SPOOL_CHUNK_PROGRESS ? load_u64(label->attachment.id.bytes) : 0;
}

struct spool_label spool_label_of_progress(uint64_t time_ns)
{
	return (struct spool_label){.kind = SPOOL_CHUNK_PROGRESS,
				    .attachment.id = id_from_bytes(&time_ns, sizeof(time_ns))};
}

static uint32_t label_crc(const void *bytes)
{
	return libdeflate_crc32(0, bytes, offsetof(struct stored_label, crc));
}

void spool_label_encode(const struct spool_label *label, uint8_t bytes[SPOOL_LABEL_SIZE])
{
	const struct attachment_key *key = &label->attachment;
	struct stored_label stored = {
		.magic = SPOOL_MAGIC,
		.version = label->version,
		.kind = label->kind,
		.flags = label->flags,
		.sequence = label->sequence,
		.frame_size = label->frame_size,
		.content_size = label->content_size,
		.frame_crc = label->frame_crc,
		.sample_count = label->sample_count,
		.samples_before = label->samples_before,
		.pid = key->pid,
		.attachment_kind = key->kind,
		.id_size = key->id.size,
		.id_is_hash = key->id.is_hash,
	};

	memcpy(stored.id, key->id.bytes, key->id.size);
	stored.crc = label_crc(&stored);
	memcpy(bytes, &stored, sizeof(stored));
}

bool spool_label_decode(const uint8_t bytes[SPOOL_LABEL_SIZE], struct spool_label *label)
{
	struct stored_label stored;

	memcpy(&stored, bytes, sizeof(stored));
	if (memcmp(stored.magic, SPOOL_MAGIC, SPOOL_MAGIC_SIZE) != 0 ||
	    stored.crc != label_crc(bytes))
		return false;
	*label = (struct spool_label){
		.version = stored.version,
		.kind = stored.kind,
		.flags = stored.flags,
		.sequence = stored.sequence,
		.frame_size = stored.frame_size,
		.content_size = stored.content_size,
		.frame_crc = stored.frame_crc,
		.sample_count = stored.sample_count,
		.samples_before = stored.samples_before,
		.attachment = {.kind = stored.attachment_kind,
			       .id = id_from_bytes(stored.id, stored.id_size),
			       .pid = stored.pid},
	};
	label->attachment.id.is_hash = stored.id_is_hash;
	return true;
}
