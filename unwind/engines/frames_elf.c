#include "unwind/engines/frames_elf.h"

enum {
	SECTION_NAMES = 1,
	SECTION_EH_FRAME,
	SECTION_DEBUG_FRAME,
	SECTION_COUNT
};

struct headers {
	Elf64_Ehdr file;
	Elf64_Phdr segment;
	Elf64_Shdr sections[SECTION_COUNT];
};

static const char names[] = "\0.eh_frame\0.debug_frame";

static Elf64_Shdr add_section(struct buffer *out, size_t name, struct cursor content,
			      uint64_t address)
{
	size_t size = cursor_left(&content);

	if (!size)
		return (Elf64_Shdr){0};
	buffer_add_uint(out, 0, 8 - out->size % 8);
	buffer_add(out, content.at, size);
	return (Elf64_Shdr){.sh_name = (uint32_t)name,
			    .sh_type = name ? SHT_PROGBITS : SHT_STRTAB,
			    .sh_addr = address,
			    .sh_offset = out->size - size,
			    .sh_size = size};
}

static int add_debug_frame(const struct module *module, struct buffer *out, Elf64_Shdr *section,
			   struct unspool_error *error)
{
	const struct object *views[] = {&module->files.binary, &module->files.debug,
					&module->minidebug};

	for (size_t i = 0; i < ARRAY_SIZE(views) && !section->sh_size; i++) {
		CLEANUP(frame_table_close) struct frame_table table = {0};

		/* libdw has one bias for all of a file's sections. */
		if (views[i]->image.shift)
			continue;
		TRY(frame_table_open_debug(&table, &views[i]->image, error));
		*section = add_section(out, sizeof("\0.eh_frame"), table.section, 0);
	}
	return 0;
}

int frames_elf_make(const struct module *module, struct buffer *out, struct unspool_error *error)
{
	struct headers headers = {
		.file = {.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64, ELFDATA2LSB,
				     EV_CURRENT},
			 .e_type = ET_EXEC,
			 .e_machine = module->arch->machine,
			 .e_version = EV_CURRENT,
			 .e_phoff = offsetof(struct headers, segment),
			 .e_shoff = offsetof(struct headers, sections),
			 .e_ehsize = sizeof(Elf64_Ehdr),
			 .e_phentsize = sizeof(Elf64_Phdr),
			 .e_phnum = 1,
			 .e_shentsize = sizeof(Elf64_Shdr),
			 .e_shnum = SECTION_COUNT,
			 .e_shstrndx = SECTION_NAMES},
		.segment = {.p_type = PT_LOAD, .p_memsz = INT64_MAX, .p_align = 1},
	};

	buffer_add(out, &headers, sizeof(headers));
	headers.sections[SECTION_NAMES] = add_section(out, 0, cursor_over(names, sizeof(names)), 0);
	headers.sections[SECTION_EH_FRAME] =
		add_section(out, 1, module->eh_frame.section, module->eh_frame.address);
	TRY(add_debug_frame(module, out, &headers.sections[SECTION_DEBUG_FRAME], error));
	if (out->failed)
		return fail_memory(error);
	memcpy(out->data, &headers, sizeof(headers));
	return 0;
}
