/* What generated code lay where, and when. Once indexed, a table never changes. */
#ifndef UNWIND_RUNTIMES_JIT_JIT_TABLE_H
#define UNWIND_RUNTIMES_JIT_JIT_TABLE_H

#include "formats/base/arena.h"
#include "formats/base/cursor.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

/* Entries of a file after this many are left out. */
#define JIT_CODE_LIMIT (1 << 23)

struct jit_line {
	uint64_t offset; /* from the start of the code */
	const char *file;
	uint32_t line;
};

struct jit_code {
	uint64_t time_ns; /* 0 if unknown */
	uint64_t start, end;
	const char *name; /* NULL for a place that code has moved away from; "" for a mere copy */
	uint64_t key;	  /* of the name */
	size_t first_line, line_count;
	struct cursor bytes, unwinding; /* in the jitdump; empty where it lacks them */
};

/* All zeroes is an empty one. */
struct jit_table {
	VECTOR(struct jit_code) codes; /* oldest first */
	VECTOR(struct jit_line) lines;
	struct strings strings;

	/* A segment tree over the gaps between edges. Each node lists the codes that cover it. */
	VECTOR(uint64_t) edges;
	uint32_t *node_starts, *members;
};

/* Each fills and indexes an empty table from any bytes, and skips what is malformed. */
int perf_map_parse(struct jit_table *table, struct cursor text, struct unspool_error *error);
int jitdump_parse(struct jit_table *table, struct cursor bytes, struct unspool_error *error);

/* The code that was at an address at a time, or last if the time is 0. NULL if there was none. */
const struct jit_code *jit_table_find(const struct jit_table *table, uint64_t address,
				      uint64_t time_ns);

/* NULL if unknown. */
const struct jit_line *jit_table_line(const struct jit_table *table, const struct jit_code *code,
				      uint64_t address);

void jit_table_free(struct jit_table *table);

#endif
