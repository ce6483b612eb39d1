#include "unwind/engines/frames_elf.h"

enum {
	SECTION_NAMES = 1,
	SECTION_EH_FRAME,
	SECTION_DEBUG_FRAME,
	SECTION_COUNT
};

static const char names[] = "\0.eh_frame\0.debug_frame";

static void align(struct buffer *out)
{
	buffer_add_uint(out, 0, 8 - out->size % 8);
}

static GElf_Shdr add_section(struct buffer *out, size_t name, struct cursor content,
			     uint64_t address)
{
	size_t size = cursor_left(&content);

	if (!size)
		return (GElf_Shdr){0};
	align(out);
	buffer_add(out, content.at, size);
	return (GElf_Shdr){.sh_name = (uint32_t)name,
			   .sh_type = name ? SHT_PROGBITS : SHT_STRTAB,
			   .sh_addr = address,
			   .sh_offset = out->size - size,
			   .sh_size = size};
}

static int add_debug_frame(const struct module *module, struct buffer *out, GElf_Shdr *section,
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

static void add_headers(const struct machine *machine, const GElf_Shdr *sections,
			struct buffer *out)
{
	const size_t word = machine->word_size;
	GElf_Ehdr file = {
		.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, word == 8 ? ELFCLASS64 : ELFCLASS32,
			    ELFDATA2LSB, EV_CURRENT},
		.e_type = ET_EXEC,
		.e_machine = machine->id,
		.e_version = EV_CURRENT,
		.e_ehsize = elf_record_size(word, ELF_T_EHDR),
		.e_phentsize = elf_record_size(word, ELF_T_PHDR),
		.e_phnum = 1,
		.e_shentsize = elf_record_size(word, ELF_T_SHDR),
		.e_shnum = SECTION_COUNT,
		.e_shstrndx = SECTION_NAMES,
	};

	file.e_phoff = file.e_ehsize;
	file.e_shoff = file.e_phoff + file.e_phentsize;
	elf_add(out, word, ELF_T_EHDR, &file);
	elf_add(out, word, ELF_T_PHDR,
		&(GElf_Phdr){.p_type = PT_LOAD, .p_memsz = INT64_MAX, .p_align = 1});
	for (size_t i = 0; i < SECTION_COUNT; i++)
		elf_add(out, word, ELF_T_SHDR, &sections[i]);
}

int frames_elf_make(const struct module *module, struct buffer *out, struct unspool_error *error)
{
	const struct frame_table *eh_frame = &module->cfi.eh_frame;
	GElf_Shdr sections[SECTION_COUNT] = {0};

	add_headers(module->machine, sections, out);
	sections[SECTION_NAMES] = add_section(out, 0, cursor_over(names, sizeof(names)), 0);
	sections[SECTION_EH_FRAME] = add_section(out, 1, eh_frame->section, eh_frame->address);
	TRY(add_debug_frame(module, out, &sections[SECTION_DEBUG_FRAME], error));

	/* Once more, now that the sections have their places. */
	size_t size = out->size;

	out->size = 0;
	add_headers(module->machine, sections, out);
	out->size = size;
	return out->failed ? fail_memory(error) : 0;
}
