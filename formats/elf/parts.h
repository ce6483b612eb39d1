/* Several ELF files in one run of bytes: each is a u64 size and its content, padded to 8. */
#ifndef FORMATS_ELF_PARTS_H
#define FORMATS_ELF_PARTS_H

#include "formats/base/buffer.h"
#include "formats/base/cursor.h"

static inline void elf_add_part(struct buffer *parts, const void *content, size_t size)
{
	buffer_add_uint(parts, size, sizeof(uint64_t));
	buffer_add(parts, content, size);
	buffer_add_uint(parts, 0, -size % sizeof(uint64_t));
}

static inline struct cursor elf_take_part(struct cursor *parts)
{
	struct cursor content = cursor_split(parts, cursor_u64(parts));

	cursor_take(parts, -cursor_left(&content) % sizeof(uint64_t));
	return content;
}

#endif
