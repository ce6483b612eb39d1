/* The content of a note section or segment, which is the same in both classes. */
#ifndef FORMATS_ELF_NOTES_H
#define FORMATS_ELF_NOTES_H

#include "formats/base/cursor.h"
#include "formats/types.h"

struct elf_note {
	const char *owner;
	uint32_t type;
	struct cursor content;
};

/* False at the end; the cursor has then failed if a note was cut or malformed. */
bool elf_take_note(struct cursor *notes, uint64_t alignment, struct elf_note *note);

/* Looks for a GNU build ID. */
bool elf_notes_build_id(struct cursor notes, uint64_t alignment, struct unspool_id *id);

#endif
