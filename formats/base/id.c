#include "formats/base/id.h"

#include "formats/base/file.h"
#include "formats/base/table.h"

#include <stdio.h>
#include <xxhash.h>

struct unspool_id id_from_bytes(const void *bytes, size_t size)
{
	struct unspool_id id = {.size = (uint8_t)MIN(size, sizeof(id.bytes))};

	if (size)
		memcpy(id.bytes, bytes, id.size);
	return id;
}

static struct unspool_id id_from_hash(XXH128_hash_t hash)
{
	XXH128_canonical_t digest;

	XXH128_canonicalFromHash(&digest, hash);

	struct unspool_id id = id_from_bytes(&digest, sizeof(digest));

	id.is_hash = true;
	return id;
}

struct unspool_id id_of_content(const void *content, size_t size)
{
	return id_from_hash(XXH3_128bits(content, size));
}

static void free_state(XXH3_state_t **state)
{
	XXH3_freeState(*state);
}

int id_of_file(int fd, const char *name, uint64_t offset, uint64_t size, struct unspool_id *id,
	       struct unspool_error *error)
{
	CLEANUP(free_state) XXH3_state_t *state = XXH3_createState();
	uint8_t piece[64 * KIB];

	TRY_ALLOC(state, error);
	XXH3_128bits_reset(state);
	for (uint64_t done = 0, step; done < size; done += step) {
		step = MIN(size - done, sizeof(piece));
		TRY(file_read_at(fd, name, offset + done, piece, step, error));
		XXH3_128bits_update(state, piece, step);
	}
	*id = id_from_hash(XXH3_128bits_digest(state));
	return 0;
}

static size_t significant_size(const struct unspool_id *id)
{
	size_t size = MIN(id->size, sizeof(id->bytes));

	while (size > 1 && id->bytes[size - 1] == 0)
		size--;
	return size;
}

bool id_equal(const struct unspool_id *a, const struct unspool_id *b)
{
	size_t size = significant_size(a);

	return a->is_hash == b->is_hash && size == significant_size(b) &&
	       memcmp(a->bytes, b->bytes, size) == 0;
}

struct unspool_id id_unpadded(const struct unspool_id *id)
{
	struct unspool_id unpadded = *id;

	/* A real ID of 20 bytes may end in a zero, but hardly in four. */
	if (id->size == 20 && significant_size(id) <= 16)
		unpadded.size = significant_size(id) <= 8 ? 8 : 16;
	return unpadded;
}

uint64_t id_hash(const struct unspool_id *id)
{
	return hash_bytes(id->is_hash, id->bytes, significant_size(id));
}

struct id_text id_text(const struct unspool_id *id)
{
	struct id_text out = {""};

	for (size_t i = 0; i < MIN(id->size, sizeof(id->bytes)); i++)
		snprintf(out.text + 2 * i, 3, "%02x", id->bytes[i]);
	return out;
}
