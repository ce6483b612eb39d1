#include "formats/elf/notes.h"

#include "formats/base/id.h"

#include <elf.h>

bool elf_take_note(struct cursor *notes, uint64_t alignment, struct elf_note *note)
{
	const uint8_t *start = notes->at;
	size_t mask = alignment == 8 ? 7 : 3;

	if (!cursor_left(notes))
		return false;

	uint32_t owner_size = cursor_u32(notes), size = cursor_u32(notes);

	note->type = cursor_u32(notes);

	struct cursor owner = cursor_split(notes, owner_size);

	note->owner = cursor_string(&owner);
	cursor_take(notes, (size_t)(start - notes->at) & mask);
	note->content = cursor_split(notes, size);
	cursor_take(notes, MIN((size_t)(start - notes->at) & mask, cursor_left(notes)));
	return !notes->failed;
}

bool elf_notes_build_id(struct cursor notes, uint64_t alignment, struct unspool_id *id)
{
	for (struct elf_note note; elf_take_note(&notes, alignment, &note);) {
		if (note.type == NT_GNU_BUILD_ID && cursor_left(&note.content) &&
		    strcmp(note.owner, "GNU") == 0) {
			*id = id_from_bytes(note.content.at, cursor_left(&note.content));
			return true;
		}
	}
	return false;
}
