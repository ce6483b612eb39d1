/* Macros and one-line helpers that every part of the project uses. */
#ifndef FORMATS_BASE_COMMON_H
#define FORMATS_BASE_COMMON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */
#include <unistd.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "unspool runs on little-endian hosts");

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)
#define NS_PER_MS UINT64_C(1000000)
#define NS_PER_SECOND UINT64_C(1000000000)

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define BIT(n) (UINT64_C(1) << (n))
/* -1, 0 or 1, for qsort. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
#define PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define likely(condition) __builtin_expect(!!(condition), 1)
#define unlikely(condition) __builtin_expect(!!(condition), 0)

/* Calls function(&variable) when the variable goes out of scope. */
#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(free_pointed)
#define AUTO_CLOSE CLEANUP(close_pointed)

/* Returns the status of the call from the enclosing function if it is an error. */
#define TRY(call)                             \
	do {                                  \
		int try_status = (call);      \
		if (unlikely(try_status < 0)) \
			return try_status;    \
	} while (0)

static inline void free_pointed(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_pointed(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

/* Whether [offset, offset + size) lies within [0, total), without overflow. */
static inline bool range_fits(uint64_t offset, uint64_t size, uint64_t total)
{
	return offset <= total && size <= total - offset;
}

static inline uint64_t add_saturating(uint64_t a, uint64_t b)
{
	return a + MIN(b, UINT64_MAX - a);
}

static inline size_t count_bits(uint64_t bits)
{
	return (size_t)__builtin_popcountll(bits);
}

static inline uint32_t load_u32(const void *bytes)
{
	uint32_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

static inline uint64_t load_u64(const void *bytes)
{
	uint64_t value;

	memcpy(&value, bytes, sizeof(value));
	return value;
}

/* For bytes that are read once, and would push what is read again out of the caches. */
static inline __attribute__((always_inline)) void prefetch_stream(const void *data, size_t size)
{
	for (size_t at = 0; at < size; at += 64)
		__builtin_prefetch((const uint8_t *)data + at, 0, 0);
}

static inline bool starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

static inline bool ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text), tail = strlen(suffix);

	return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

static inline bool is_among(const char *name, const char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(name, names[i]) == 0)
			return true;
	return false;
}

/*
 * Of count items sorted by the uint64_t that each starts with, how many have one that is at most
 * key. The item that may contain key is the one before that index.
 */
static inline size_t count_at_most(const void *items, size_t count, size_t item_size, uint64_t key)
{
	const char *bytes = items;
	size_t low = 0;

	/* Without a branch to mispredict, and with both of the next probes on their way. */
	for (size_t half; (half = count / 2); count -= half) {
		__builtin_prefetch(bytes + (low + half / 2) * item_size);
		__builtin_prefetch(bytes + (low + half + half / 2) * item_size);
		low += load_u64(bytes + (low + half) * item_size) <= key ? half : 0;
	}
	return low + (count && load_u64(bytes + low * item_size) <= key);
}

/* For qsort: orders items by the uint64_t that each starts with. */
static inline int compare_leading_u64(const void *a, const void *b)
{
	return COMPARE(load_u64(a), load_u64(b));
}

#endif
