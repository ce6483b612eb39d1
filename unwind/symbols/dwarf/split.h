/* Split DWARF: finds the full unit that a skeleton stands for, in a .dwp package or a .dwo file. */
#ifndef UNWIND_SYMBOLS_DWARF_SPLIT_H
#define UNWIND_SYMBOLS_DWARF_SPLIT_H

#include "unwind/symbols/dwarf/unit.h"

/* A file, or one unit's share of a package, which has no content or image of its own. */
struct dw_split {
	struct dw_split *next;
	const char *path; /* NULL unless it was opened by that, and has its content */
	struct blob content;
	struct elf_image image;
	struct dw_file file;
};

struct dw_splits {
	const char *path; /* of the file with the skeletons, or NULL */
	bool uses_host;	  /* whether the paths that the compiler recorded are tried too */
	struct dw_split *package;
	struct cursor carried; /* files that have yet to be opened, as in ATTACHMENT_DWARF_PARTS */
	struct table carried_units; /* by ID */
	bool package_sought;
	struct dw_split *opened; /* a list */
};

/* Returns an open unit that has the skeleton's ID, or NULL. Only regular files are opened. */
struct dw_unit *dw_splits_find(struct dw_splits *splits, const struct dw_unit *skeleton,
			       const struct dw_entry *root);
void dw_splits_free(struct dw_splits *splits);

#endif
