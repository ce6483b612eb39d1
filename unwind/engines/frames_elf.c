#include "unwind/engines/frames_elf.h"

#include "formats/elf/compose.h"

int frames_elf_make(const struct module *module, struct buffer *out, struct unspool_error *error)
{
	const struct object *views[] = {&module->files.binary, &module->files.debug,
					&module->minidebug};
	const struct frame_table *eh_frame = &module->cfi.eh_frame;
	CLEANUP(frame_table_close) struct frame_table debug_frame = {0};

	for (size_t i = 0; i < ARRAY_SIZE(views) && !cursor_left(&debug_frame.section); i++) {
		/* libdw has one bias for all of a file's sections. */
		if (views[i]->image.shift)
			continue;
		frame_table_close(&debug_frame);
		TRY(frame_table_open_debug(&debug_frame, &views[i]->image, error));
	}

	const struct composed_section sections[] = {
		{".eh_frame", eh_frame->section, eh_frame->address},
		{".debug_frame", debug_frame.section, 0}};

	return elf_compose(module->machine, sections, ARRAY_SIZE(sections), out, error);
}
