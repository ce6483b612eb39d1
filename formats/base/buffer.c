#include "formats/base/buffer.h"

#include <stdarg.h>
#include <stdio.h>

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}

bool buffer_grow(struct buffer *buffer, size_t extra)
{
	size_t capacity = MAX(2 * buffer->capacity, buffer->size + extra + 64);
	uint8_t *data = extra < SIZE_MAX / 4 ? realloc(buffer->data, capacity) : NULL;

	if (!data) {
		buffer->failed = true;
		return false;
	}
	buffer->data = data;
	buffer->capacity = capacity;
	return true;
}

void buffer_add_string(struct buffer *buffer, const char *text)
{
	if (text)
		buffer_add_text(buffer, text);
	buffer_add_char(buffer, 0);
}

void buffer_add_uleb(struct buffer *buffer, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		buffer_add_uint(buffer, value | 0x80, 1);
	buffer_add_uint(buffer, value, 1);
}

void buffer_add_sleb(struct buffer *buffer, int64_t value)
{
	for (; value < -0x40 || value >= 0x40; value >>= 7)
		buffer_add_uint(buffer, (uint64_t)value | 0x80, 1);
	buffer_add_uint(buffer, (uint64_t)value & 0x7f, 1);
}

static inline void add_digits(struct buffer *buffer, uint64_t value, unsigned base)
{
	char digits[20];
	size_t start = sizeof(digits);

	do {
		digits[--start] = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	buffer_add(buffer, digits + start, sizeof(digits) - start);
}

void buffer_add_decimal(struct buffer *buffer, uint64_t value)
{
	add_digits(buffer, value, 10);
}

void buffer_add_hex(struct buffer *buffer, uint64_t value)
{
	add_digits(buffer, value, 16);
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	va_list arguments;

	/* It most often fits at the first try. */
	for (size_t size = 0; buffer_reserve(buffer, size);) {
		const size_t room = buffer->capacity - buffer->size;

		va_start(arguments, format);
		size = (size_t)vsnprintf((char *)buffer->data + buffer->size, room, format,
					 arguments);
		va_end(arguments);
		if (size < room) {
			buffer->size += size;
			return;
		}
	}
}

char *buffer_text(struct buffer *buffer)
{
	uint8_t *end = buffer_reserve(buffer, 0);

	if (!end || buffer->failed)
		return NULL;
	*end = 0;
	return (char *)buffer->data;
}
