/* The line table of one unit. */
#ifndef UNWIND_SYMBOLS_DWARF_LINES_H
#define UNWIND_SYMBOLS_DWARF_LINES_H

#include "unwind/symbols/dwarf/unit.h"
#include "unwind/symbols/ranges.h"

struct dw_row {
	uint64_t address;
	uint32_t file, line;
};

struct dw_path {
	struct dw_value name;
	uint64_t directory;
	const char *full; /* see dw_lines_path */
};

struct dw_paths {
	VECTOR(struct dw_path) list;
};

struct dw_sequence {
	size_t first, count; /* rows */
};

struct dw_lines {
	const struct dw_unit *unit;
	struct dw_paths directories, files; /* the first directory is the compiler's own */
	VECTOR(struct dw_row) rows;
	VECTOR(struct dw_sequence) sequences;
	struct ranges ranges; /* of the sequences */
};

void dw_lines_read(struct dw_lines *lines, const struct dw_unit *unit, const struct dw_entry *root);
void dw_lines_free(struct dw_lines *lines);

/* These return NULL if there is none. */
const struct dw_row *dw_lines_find(const struct dw_lines *lines, uint64_t address);
const char *dw_lines_path(struct dw_lines *lines, uint32_t file);

#endif
