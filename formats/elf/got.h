/* What the loader puts in the slots of a file's global offset table. */
#ifndef FORMATS_ELF_GOT_H
#define FORMATS_ELF_GOT_H

#include "formats/base/table.h"
#include "formats/elf/symbols.h"

/* All zeroes is a closed one. */
struct got {
	const struct elf_image *image;
	uint64_t address;     /* that DT_PLTGOT gives, or 0 */
	struct table by_slot; /* the address of a slot -> the record of its relocation */
	struct cursor lazy;   /* .rela.plt or .rel.plt */
	Elf_Type type;	      /* of the relocations; a file has only one */
	struct elf_symbols symbols;
};

struct got_entry {
	uint32_t type;	  /* of its relocation; 0 if it has none */
	bool is_function; /* by that type */
	const char *name; /* that the loader looks up, or "" */
	uint64_t addend;  /* the relocation's, or else what the slot holds in the file */
};

/* False if memory ran out. The image must outlive it. Free `by_slot` in any case. */
bool got_open(struct got *got, const struct elf_image *image);

struct got_entry got_entry_at(const struct got *got, uint64_t slot);
/* By the number of its relocation, among those that are bound on first use. */
struct got_entry got_lazy_entry(const struct got *got, uint64_t number);

#endif
