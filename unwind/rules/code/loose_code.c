#include "unwind/rules/code/loose_code.h"

#include "unwind/rules/code/to_return.h"

int loose_code_find_row(const struct machine *machine, struct unspool_span bytes,
			struct place place, struct row *row, struct unspool_error *error)
{
	GElf_Phdr segment = {PT_LOAD, PF_X, .p_vaddr = bytes.address, .p_filesz = bytes.size,
			     .p_memsz = bytes.size};
	const struct elf_image image = {.data = (uint8_t *)bytes.data,
					.size = bytes.size,
					.word_size = machine->word_size,
					.machine = machine,
					.segments = {.items = &segment, .count = 1}};
	const struct frame_table no_frames = {0};
	struct code code = {.machine = machine, .image = &image, .eh_frame = &no_frames};
	bool found = read_to_return(&code, place, CERTAIN, row) ||
		     read_to_return(&code, place, CHECKED, row);

	code_release(&code);
	return code.failed ? fail_memory(error) : found;
}
