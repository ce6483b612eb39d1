/* Finds a type that one unit only declares in another that defines it, by its qualified name. */
#ifndef UNWIND_VARIABLES_DEFINITIONS_H
#define UNWIND_VARIABLES_DEFINITIONS_H

#include "formats/base/table.h"
#include "formats/base/vector.h"
#include "unwind/variables/dies.h"

/* All zeroes is an empty one. */
struct definitions {
	struct table declared;	/* an entry's address -> the hash of its name */
	struct table defined;	/* that hash -> 1 + a place in `dies` */
	VECTOR(Dwarf_Die) dies; /* all zeroes where definitions disagree */
	bool failed;		/* for want of memory */
};

/* Reads all of it, which may be NULL. */
void definitions_add(struct definitions *definitions, Dwarf *dwarf);

/* Replaces a declaration by its definition, if there is one. */
bool definitions_find(const struct definitions *definitions, Dwarf_Die *type);

void definitions_free(struct definitions *definitions);

#endif
