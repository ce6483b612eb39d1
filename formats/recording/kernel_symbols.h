/* The kernel functions that a recording has named so far, and the text of /proc/kallsyms. */
#ifndef FORMATS_RECORDING_KERNEL_SYMBOLS_H
#define FORMATS_RECORDING_KERNEL_SYMBOLS_H

#include "formats/base/arena.h"
#include "formats/base/vector.h"
#include "formats/recording/event.h"

struct known_symbol {
	struct kernel_symbol symbol; /* its strings stay valid until kernel_symbols_free */
	uint64_t mark;		     /* the owner's; starts at 0 */
};

/* All zeroes is an empty set. */
struct kernel_symbols {
	VECTOR(struct known_symbol) sorted;
	struct strings strings;
};

/* Replaces the symbols that it overlaps. False if memory ran out. */
bool kernel_symbols_add(struct kernel_symbols *symbols, const struct kernel_symbol *symbol);

/* The function of a call chain's entry, or NULL. Valid until the next addition. */
struct known_symbol *kernel_symbols_find(const struct kernel_symbols *symbols,
					 struct unspool_words chain, size_t index);

/* The address to name an entry by: all but the first are return addresses. */
static inline uint64_t chain_lookup_address(struct unspool_words chain, size_t index)
{
	return word_at(chain, index) - (index > 0);
}

void kernel_symbols_free(struct kernel_symbols *symbols);

/* Of /proc/kallsyms: "address type name", and perhaps a tab and "[module]". */
struct kallsyms_line {
	uint64_t address;
	const char *name, *module; /* "" where there is none */
	bool is_code;
};

/* Parses the first line in place, and moves *text past it. False at the text's end. */
bool kallsyms_next(char **text, struct kallsyms_line *line);

#endif
