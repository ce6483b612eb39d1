#include "formats/elf/image.h"

struct field {
	uint8_t wide_offset, narrow_offset, narrow_size;
};

#define FIELD(type, name)                                                   \
	{                                                                   \
		offsetof(Elf64_##type, name), offsetof(Elf32_##type, name), \
			sizeof(((Elf32_##type *)0)->name)                   \
	}

/* The last field has a size of 0. */
static const struct layout {
	uint8_t widened_size, wide_size, narrow_size;
	struct field fields[15];
} layouts[] = {
	[ELF_T_EHDR] = {sizeof(GElf_Ehdr),
			sizeof(Elf64_Ehdr),
			sizeof(Elf32_Ehdr),
			{FIELD(Ehdr, e_ident), FIELD(Ehdr, e_type), FIELD(Ehdr, e_machine),
			 FIELD(Ehdr, e_version), FIELD(Ehdr, e_entry), FIELD(Ehdr, e_phoff),
			 FIELD(Ehdr, e_shoff), FIELD(Ehdr, e_flags), FIELD(Ehdr, e_ehsize),
			 FIELD(Ehdr, e_phentsize), FIELD(Ehdr, e_phnum), FIELD(Ehdr, e_shentsize),
			 FIELD(Ehdr, e_shnum), FIELD(Ehdr, e_shstrndx)}},
	[ELF_T_PHDR] = {sizeof(GElf_Phdr),
			sizeof(Elf64_Phdr),
			sizeof(Elf32_Phdr),
			{FIELD(Phdr, p_type), FIELD(Phdr, p_flags), FIELD(Phdr, p_offset),
			 FIELD(Phdr, p_vaddr), FIELD(Phdr, p_paddr), FIELD(Phdr, p_filesz),
			 FIELD(Phdr, p_memsz), FIELD(Phdr, p_align)}},
	[ELF_T_SHDR] = {sizeof(GElf_Shdr),
			sizeof(Elf64_Shdr),
			sizeof(Elf32_Shdr),
			{FIELD(Shdr, sh_name), FIELD(Shdr, sh_type), FIELD(Shdr, sh_flags),
			 FIELD(Shdr, sh_addr), FIELD(Shdr, sh_offset), FIELD(Shdr, sh_size),
			 FIELD(Shdr, sh_link), FIELD(Shdr, sh_info), FIELD(Shdr, sh_addralign),
			 FIELD(Shdr, sh_entsize)}},
	[ELF_T_CHDR] = {sizeof(GElf_Chdr),
			sizeof(Elf64_Chdr),
			sizeof(Elf32_Chdr),
			{FIELD(Chdr, ch_type), FIELD(Chdr, ch_size), FIELD(Chdr, ch_addralign)}},
	[ELF_T_SYM] = {sizeof(GElf_Sym),
		       sizeof(Elf64_Sym),
		       sizeof(Elf32_Sym),
		       {FIELD(Sym, st_name), FIELD(Sym, st_info), FIELD(Sym, st_other),
			FIELD(Sym, st_shndx), FIELD(Sym, st_value), FIELD(Sym, st_size)}},
	[ELF_T_DYN] = {sizeof(GElf_Dyn),
		       sizeof(Elf64_Dyn),
		       sizeof(Elf32_Dyn),
		       {FIELD(Dyn, d_tag), FIELD(Dyn, d_un)}},
	[ELF_T_REL] = {sizeof(GElf_Rela),
		       sizeof(Elf64_Rel),
		       sizeof(Elf32_Rel),
		       {FIELD(Rel, r_offset), FIELD(Rel, r_info)}},
	[ELF_T_RELA] = {sizeof(GElf_Rela),
			sizeof(Elf64_Rela),
			sizeof(Elf32_Rela),
			{FIELD(Rela, r_offset), FIELD(Rela, r_info), FIELD(Rela, r_addend)}},
};

size_t elf_record_size(size_t word_size, Elf_Type type)
{
	return word_size == 8 ? layouts[type].wide_size : layouts[type].narrow_size;
}

static void widen_relocation(GElf_Rela *relocation)
{
	relocation->r_info =
		GELF_R_INFO(ELF32_R_SYM(relocation->r_info), ELF32_R_TYPE(relocation->r_info));
	relocation->r_addend = (int32_t)relocation->r_addend;
}

bool elf_take(struct cursor *bytes, size_t word_size, Elf_Type type, void *record)
{
	const struct layout *layout = &layouts[type];
	const uint8_t *stored = cursor_take(bytes, elf_record_size(word_size, type));

	memset(record, 0, layout->widened_size);
	if (!stored)
		return false;
	if (word_size == 8) {
		memcpy(record, stored, layout->wide_size);
		return true;
	}
	for (const struct field *field = layout->fields; field->narrow_size; field++)
		memcpy((uint8_t *)record + field->wide_offset, stored + field->narrow_offset,
		       field->narrow_size);
	if (type == ELF_T_REL || type == ELF_T_RELA)
		widen_relocation(record);
	return true;
}

void elf_add(struct buffer *out, size_t word_size, Elf_Type type, const void *record)
{
	uint8_t narrow[sizeof(Elf32_Ehdr)];

	for (const struct field *field = layouts[type].fields; field->narrow_size; field++)
		memcpy(narrow + field->narrow_offset, (const uint8_t *)record + field->wide_offset,
		       field->narrow_size);
	buffer_add(out, word_size == 8 ? record : narrow, elf_record_size(word_size, type));
}

size_t elf_read_header(struct cursor bytes, GElf_Ehdr *header)
{
	if (cursor_left(&bytes) < EI_NIDENT || memcmp(bytes.at, ELFMAG, SELFMAG) != 0 ||
	    (bytes.at[EI_CLASS] != ELFCLASS32 && bytes.at[EI_CLASS] != ELFCLASS64))
		return 0;

	size_t word_size = bytes.at[EI_CLASS] == ELFCLASS64 ? 8 : 4;

	return elf_take(&bytes, word_size, ELF_T_EHDR, header) ? word_size : 0;
}
