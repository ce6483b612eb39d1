/*
 * The table that the Go linker writes for the runtime's own tracebacks (pclntab), as of Go 1.16 to
 * 1.20 and later. Stripping leaves it in place. Nothing here allocates or changes an open table.
 */
#ifndef UNWIND_RUNTIMES_GO_TABLE_H
#define UNWIND_RUNTIMES_GO_TABLE_H

#include "unwind/arch/instruction.h"
#include "unwind/symbols/debug_info.h"

enum go_format {
	GO_NONE,
	GO_1_16,
	GO_1_18,
	GO_1_20,
};

/* All zeroes is an empty table. */
struct go_table {
	enum go_format format;
	uint8_t quantum; /* of instruction addresses */
	uint8_t word_size;
	uint64_t count;
	uint64_t text; /* what functions' addresses count from */
	struct cursor names, units, files, values, functions;
	/* Holds the trees of inlined calls, outside the table. It may be empty. */
	struct cursor data;
	uint64_t data_origin; /* how a function refers to the start of data */
};

struct go_function {
	const char *name;
	uint64_t start;
	bool writes_sp; /* in a way that its frame sizes don't tell */
	/* Offsets of its tables; 0 for one that it lacks. */
	uint32_t frame_sizes, files, lines, inline_indexes;
	uint32_t unit;
	uint32_t start_line; /* 0 before Go 1.20 */
	struct cursor inlined_calls;
};

/* A value, and the addresses for which it holds. */
struct go_run {
	int32_t value;
	uint64_t start, end;
	uint64_t first_end; /* of the function's first run */
};

/* False, leaving it empty, if the bytes don't start with a table. They must outlive it. */
bool go_table_open(struct go_table *table, struct cursor bytes);

/* Leaves it empty if the file has no Go code. */
void go_table_open_image(struct go_table *table, const struct elf_image *image);

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *function);

/* place_instruction, but for the return addresses that Go makes up at a function's start. */
uint64_t go_table_instruction(const struct go_table *table, struct place place);

/* Looks an address up in the one of a function's tables that is at `offset`. */
bool go_table_run(const struct go_table *table, const struct go_function *function, uint32_t offset,
		  uint64_t address, struct go_run *run);

/* Appends the inlined calls at an address, and then the function. False if memory ran out. */
bool go_table_source(const struct go_table *table, const struct go_function *function,
		     uint64_t address, struct source_frames *frames);

#endif
