/*
 * Bounded reading of little-endian data. A read past the end yields zeroes and sets `failed`, which
 * stays set, so a parser checks once after a run of reads.
 */
#ifndef FORMATS_BASE_CURSOR_H
#define FORMATS_BASE_CURSOR_H

#include "formats/base/common.h"

struct cursor {
	const uint8_t *at, *end;
	bool failed;
};

static inline struct cursor cursor_over(const void *data, size_t size)
{
	return (struct cursor){.at = data, .end = size ? (const uint8_t *)data + size : data};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
	return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
	cursor->at = cursor->end;
	cursor->failed = true;
}

/* Steps over size bytes and returns them, or NULL if there are fewer. */
static inline const uint8_t *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor->at;

	if (unlikely(size > cursor_left(cursor))) {
		cursor_fail(cursor);
		return NULL;
	}
	if (size)
		cursor->at += size;
	return start;
}

/* The rest of the bytes from an offset on, which has failed if there are fewer. */
static inline struct cursor cursor_from(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset);
	return bytes;
}

/* Takes the next bytes into a struct. False, leaving that as it was, if there are too few. */
static inline bool cursor_copy(struct cursor *cursor, void *to, size_t size)
{
	const uint8_t *from = cursor_take(cursor, size);

	return from && memcpy(to, from, size);
}

static inline const uint8_t *cursor_take_array(struct cursor *cursor, uint64_t count,
					       size_t item_size)
{
	uint64_t size;

	return cursor_take(cursor,
			   __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

/* Steps over size bytes and returns a cursor over just those. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const uint8_t *start = cursor_take(cursor, size);

	return cursor->failed ? *cursor : cursor_over(start, size);
}

/* An unsigned integer of 1 to 8 bytes. */
static inline uint64_t cursor_uint(struct cursor *cursor, size_t size)
{
	const uint8_t *bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return (uint8_t)cursor_uint(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return (uint16_t)cursor_uint(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return (uint32_t)cursor_uint(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_uint(cursor, 8);
}

static inline uint64_t cursor_leb(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0, shift = 0;
	uint8_t byte;

	if (!is_signed && cursor_left(cursor) && *cursor->at < 0x80)
		return *cursor->at++;
	do {
		byte = cursor_u8(cursor);
		if (shift < 64)
			value |= (uint64_t)(byte & 0x7f) << shift;
		shift += 7;
	} while (byte & 0x80);
	if (is_signed && shift < 64 && (byte & 0x40))
		value |= UINT64_MAX << shift;
	return value;
}

static inline uint64_t cursor_uleb(struct cursor *cursor)
{
	return cursor_leb(cursor, false);
}

static inline int64_t cursor_sleb(struct cursor *cursor)
{
	return (int64_t)cursor_leb(cursor, true);
}

/* Steps over some bytes, none of them NUL, if they come next. */
static inline bool cursor_skip_text(struct cursor *cursor, const char *bytes)
{
	size_t size = strlen(bytes);

	return cursor_left(cursor) >= size && memcmp(cursor->at, bytes, size) == 0 &&
	       cursor_take(cursor, size);
}

/* A NUL-terminated string, in place; "" on failure. */
static inline const char *cursor_string(struct cursor *cursor)
{
	const uint8_t *start = cursor->at;
	const uint8_t *nul = cursor_left(cursor) ? memchr(start, 0, cursor_left(cursor)) : NULL;

	if (!nul) {
		cursor_fail(cursor);
		return "";
	}
	cursor->at = nul + 1;
	return (const char *)start;
}

static inline const char *cursor_string_at(struct cursor bytes, uint64_t offset)
{
	cursor_take(&bytes, offset);
	return cursor_string(&bytes);
}

#endif
