/* Puts ELF files together in memory. */
#ifndef FORMATS_ELF_COMPOSE_H
#define FORMATS_ELF_COMPOSE_H

#include "formats/elf/image.h"

#define COMPOSED_SECTION_LIMIT 16

struct composed_section {
	const char *name;
	struct cursor content; /* it is left out if that is empty */
	uint64_t address;
};

/*
 * Fills an empty buffer with an ELF file of nothing but some sections. Given that, libdw meets no
 * damaged header, no compression and no link to another file, and writes to no memory that threads
 * share.
 */
int elf_compose(const struct machine *machine, const struct composed_section *sections,
		size_t count, struct buffer *out, struct unspool_error *error);

/*
 * Likewise a file of no type and no machine, with only a 64-bit symbol table. Its entry point is
 * what to add to an offset in the real file to get an address.
 */
int elf_compose_names(struct cursor symbols, struct cursor strings, uint64_t offset_to_address,
		      struct buffer *out, struct unspool_error *error);

/* Several ELF files in one run of bytes: each is a u64 size and its content, padded to 8. */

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
