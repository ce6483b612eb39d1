#include "formats/elf/compose.h"

/* After the null section and that of names. */
#define FIRST_SECTION 2

static GElf_Shdr add_section(struct buffer *out, size_t name, struct cursor content,
			     uint64_t address)
{
	size_t size = cursor_left(&content);

	if (!size)
		return (GElf_Shdr){0};
	buffer_add_uint(out, 0, 8 - out->size % 8);
	buffer_add(out, content.at, size);
	return (GElf_Shdr){.sh_name = (uint32_t)name,
			   .sh_type = name ? SHT_PROGBITS : SHT_STRTAB,
			   .sh_addr = address,
			   .sh_offset = out->size - size,
			   .sh_size = size};
}

static void add_headers(const struct machine *machine, const GElf_Shdr *sections, size_t count,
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
		.e_shnum = count,
		.e_shstrndx = FIRST_SECTION - 1,
	};

	file.e_phoff = file.e_ehsize;
	file.e_shoff = file.e_phoff + file.e_phentsize;
	elf_add(out, word, ELF_T_EHDR, &file);
	elf_add(out, word, ELF_T_PHDR,
		&(GElf_Phdr){.p_type = PT_LOAD, .p_memsz = INT64_MAX, .p_align = 1});
	for (size_t i = 0; i < count; i++)
		elf_add(out, word, ELF_T_SHDR, &sections[i]);
}

int elf_compose(const struct machine *machine, const struct composed_section *sections,
		size_t count, struct buffer *out, struct unspool_error *error)
{
	GElf_Shdr headers[FIRST_SECTION + COMPOSED_SECTION_LIMIT] = {0};
	CLEANUP(buffer_free) struct buffer names = {0};

	add_headers(machine, headers, FIRST_SECTION + count, out);
	buffer_add_string(&names, "");
	for (size_t i = 0; i < count; i++) {
		headers[FIRST_SECTION + i] =
			add_section(out, names.size, sections[i].content, sections[i].address);
		buffer_add_string(&names, sections[i].name);
	}
	headers[FIRST_SECTION - 1] = add_section(out, 0, cursor_over(names.data, names.size), 0);

	/* Once more, now that the sections have their places. */
	size_t size = out->size;

	out->size = 0;
	add_headers(machine, headers, FIRST_SECTION + count, out);
	out->size = size;
	return out->failed || names.failed ? fail_memory(error) : 0;
}

int elf_compose_names(struct cursor symbols, struct cursor strings, uint64_t offset_to_address,
		      struct buffer *out, struct unspool_error *error)
{
	const struct composed_section sections[] = {{".symtab", symbols, 0},
						    {".strtab", strings, 0}};

	TRY(elf_compose(&(struct machine){.word_size = 8}, sections, ARRAY_SIZE(sections), out,
			error));

	Elf64_Ehdr *header = (Elf64_Ehdr *)out->data;
	Elf64_Shdr *table = (Elf64_Shdr *)(out->data + header->e_shoff) + FIRST_SECTION;

	header->e_type = ET_NONE;
	header->e_entry = offset_to_address;
	table[0].sh_type = SHT_SYMTAB;
	table[0].sh_link = FIRST_SECTION + 1;
	table[1].sh_type = SHT_STRTAB;
	return 0;
}
