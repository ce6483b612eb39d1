/* An ELF symbol table and its strings, read in place. A damaged table is an empty one. */
#ifndef FORMATS_ELF_SYMBOLS_H
#define FORMATS_ELF_SYMBOLS_H

#include "formats/elf/image.h"

struct elf_symbols {
	const uint8_t *entries;
	size_t count;
	const char *strings; /* ends in a NUL */
	size_t strings_size;
};

struct elf_symbols elf_symbols_of_section(const struct elf_image *image, size_t index);
/* The dynamic symbols as the loader finds them, without section headers. */
struct elf_symbols elf_symbols_of_segments(const struct elf_image *image);

/* Returns the name, which is "" if there is no such symbol. */
static inline const char *elf_symbols_get(const struct elf_symbols *table, size_t index,
					  Elf64_Sym *symbol)
{
	*symbol = (Elf64_Sym){0};
	if (index >= table->count)
		return "";
	memcpy(symbol, table->entries + index * sizeof(*symbol), sizeof(*symbol));
	return symbol->st_name < table->strings_size ? table->strings + symbol->st_name : "";
}

#endif
