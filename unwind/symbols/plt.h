/* Finds what each PLT entry calls by decoding it, which holds for any linker's layout. */
#ifndef UNWIND_SYMBOLS_PLT_H
#define UNWIND_SYMBOLS_PLT_H

#include "formats/elf/image.h"

struct plt_entry {
	uint64_t start, end; /* the end may reach into the next entry */
	const char *name;    /* "" if the target is chosen by a resolver in this file */
	uint64_t resolver;
};

struct plt_entries {
	VECTOR(struct plt_entry) list;
};

/* False if memory ran out. */
bool plt_read(const struct elf_image *image, struct plt_entries *entries);

#endif
