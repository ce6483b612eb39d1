/* The line table of one unit. */
#ifndef UNWIND_SYMBOLS_DWARF_LINES_H
#define UNWIND_SYMBOLS_DWARF_LINES_H

#include "unwind/symbols/dwarf/unit.h"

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

/* A row, and the instructions that follow it. Only some are kept; a lookup runs on from there. */
struct dw_milestone {
	struct dw_row row;
	const uint8_t *code;
};

struct dw_sequence {
	size_t first, count; /* milestones */
};

/* What the header says of the instructions. */
struct dw_line_code {
	const uint8_t *end, *operand_counts;
	uint8_t instruction_size, opcode_base;
	struct {
		uint8_t address;
		int16_t line;
	} steps[UINT8_MAX + 1]; /* of the special opcodes */
};

struct dw_lines {
	const struct dw_unit *unit;
	struct dw_paths directories, files; /* the first directory is the compiler's own */
	struct dw_line_code code;
	VECTOR(struct dw_milestone) milestones;
	VECTOR(struct dw_sequence) sequences;
	struct ranges ranges; /* of the sequences */
};

void dw_lines_read(struct dw_lines *lines, const struct dw_unit *unit, const struct dw_entry *root);
void dw_lines_free(struct dw_lines *lines);

bool dw_lines_find(const struct dw_lines *lines, uint64_t address, struct dw_row *row);
/* NULL if there is none. */
const char *dw_lines_path(struct dw_lines *lines, uint32_t file);

#endif
