/* Function names by address, from ELF symbol tables and the PLT. */
#ifndef UNWIND_SYMBOLS_SYMTAB_H
#define UNWIND_SYMBOLS_SYMTAB_H

#include "formats/elf/image.h"

struct symtab;

struct symbol {
	uint64_t start, end;
	const char *name; /* still mangled; lives as long as the table */
};

/*
 * Merges .symtab and .dynsym of several views of one build: the binary first, then its debug files.
 * The images must outlive the table. Damaged tables are skipped; only lack of memory fails.
 */
int symtab_new(const struct elf_image *const *images, size_t count, struct symtab **symtab,
	       struct unspool_error *error);
void symtab_free(struct symtab *symtab);

/* False if no function covers the address: a neighbour's name would be a wrong one. Thread-safe. */
bool symtab_find(const struct symtab *symtab, uint64_t address, struct symbol *symbol);

#endif
