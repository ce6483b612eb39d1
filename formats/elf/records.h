/*
 * The records of a little-endian ELF file of either class, as libelf's GElf types. libelf itself
 * reads them only from the sections of an open file, and not from segments or a core's memory.
 * A class is given as its word size, 4 or 8.
 */
#ifndef FORMATS_ELF_RECORDS_H
#define FORMATS_ELF_RECORDS_H

#include "formats/base/buffer.h"
#include "formats/base/cursor.h"

#include <gelf.h>

/* Each is for ELF_T_EHDR, _PHDR, _SHDR, _CHDR, _SYM, _DYN, _REL (as a GElf_Rela) and _RELA. */

size_t elf_record_size(size_t word_size, Elf_Type type);

/* False, with a zeroed record and a failed cursor, if too few bytes are left. */
bool elf_take(struct cursor *bytes, size_t word_size, Elf_Type type, void *record);

/* ELF_T_REL or ELF_T_RELA for a section of relocations that the loader reads; else ELF_T_NUM. */
static inline Elf_Type elf_relocation_type(const GElf_Shdr *section)
{
	if (!(section->sh_flags & SHF_ALLOC))
		return ELF_T_NUM;
	return section->sh_type == SHT_REL    ? ELF_T_REL
	       : section->sh_type == SHT_RELA ? ELF_T_RELA
					      : ELF_T_NUM;
}

/* Not for relocations. */
void elf_add(struct buffer *out, size_t word_size, Elf_Type type, const void *record);

/* Reads the header that the bytes start with. Returns the word size, or 0 if there is none. */
size_t elf_read_header(struct cursor bytes, GElf_Ehdr *header);

#endif
