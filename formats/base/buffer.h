/*
 * A growing byte string; all zeroes is an empty one. When memory runs out `failed` is set and stays
 * set, so a writer checks once after a run of appends.
 */
#ifndef FORMATS_BASE_BUFFER_H
#define FORMATS_BASE_BUFFER_H

#include "formats/base/common.h"

struct buffer {
	uint8_t *data;
	size_t size, capacity;
	bool failed;
};

void buffer_free(struct buffer *buffer);
bool buffer_grow(struct buffer *buffer, size_t extra);

/* Makes room for extra more bytes and returns where they go, or NULL. The size is unchanged. */
static inline uint8_t *buffer_reserve(struct buffer *buffer, size_t extra)
{
	if (unlikely(extra >= buffer->capacity - buffer->size) && !buffer_grow(buffer, extra))
		return NULL;
	return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, const void *data, size_t size)
{
	uint8_t *room = size ? buffer_reserve(buffer, size) : NULL;

	if (room) {
		memcpy(room, data, size);
		buffer->size += size;
	}
}

/* A little-endian integer of 1 to 8 bytes. */
static inline void buffer_add_uint(struct buffer *buffer, uint64_t value, size_t size)
{
	buffer_add(buffer, &value, size);
}

static inline void buffer_add_char(struct buffer *buffer, char character)
{
	buffer_add(buffer, &character, 1);
}

/* Without the NUL. */
static inline void buffer_add_text(struct buffer *buffer, const char *text)
{
	buffer_add(buffer, text, strlen(text));
}

/* With the NUL. NULL is written as "". */
void buffer_add_string(struct buffer *buffer, const char *text);
void buffer_add_uleb(struct buffer *buffer, uint64_t value);
void buffer_add_sleb(struct buffer *buffer, int64_t value);
/* Digits only. These two are for hot paths, where printf would dominate. */
void buffer_add_decimal(struct buffer *buffer, uint64_t value);
void buffer_add_hex(struct buffer *buffer, uint64_t value);
PRINTF(2, 3) void buffer_printf(struct buffer *buffer, const char *format, ...);

/* The content as a C string, valid until the next change, or NULL if the buffer has failed. */
char *buffer_text(struct buffer *buffer);

#endif
