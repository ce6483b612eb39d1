/*
 * The sources of rules. module_rule asks each in turn about a place, once, and keeps the first
 * answer. A source works out a struct row, and makes the rule with rule_from_row.
 *
 * To add one, define a rule_source, declare it below, and give it a row in modules/rule_sources.c,
 * which has them in the order of trust. formats/spool/reduce.c must keep what it reads.
 */
#ifndef UNWIND_RULES_SOURCE_H
#define UNWIND_RULES_SOURCE_H

#include "formats/elf/frame_table.h"
#include "unwind/rules/rule.h"

/* All of a module's call frame information. */

#define DEBUG_FRAME_LIMIT 3

struct frame_tables {
	struct frame_table eh_frame;
	const struct elf_image *holders[DEBUG_FRAME_LIMIT]; /* of .debug_frame, the best first */
	bool has_debug_frames;				    /* they are opened on first need */
	struct frame_table debug_frames[DEBUG_FRAME_LIMIT];
};

/* Sets *table to the one that has an entry for the address, or to NULL. One thread at a time. */
int frame_tables_find(struct frame_tables *tables, uint64_t address,
		      const struct frame_table **table, struct fde *fde,
		      struct unspool_error *error);

void frame_tables_close(struct frame_tables *tables);

struct code;

/* A row of call frame information that has been made a rule. */
struct known_row {
	uint32_t offset, size; /* in its function */
	const struct rule *rule;
};

#define KNOWN_ROWS 4

/* A function that has call frame information. Most of its addresses share a few rows. */
struct described_function {
	const struct frame_table *table;
	bool needs_check; /* of an interrupted instruction, against the code */
	uint8_t leaves; /* a bit for each row that leaves the return address in the link register */
	struct known_row rows[KNOWN_ROWS]; /* the widest that have been met */
	struct fde fde;
};

struct described_function describe_function(struct code *code, const struct frame_table *table,
					    const struct fde *fde);

struct rule_query {
	struct place place;
	struct code *code; /* has the module's machine, image and symbols */
	struct arena *arena;
	struct table *distinct;		     /* for rule_intern, with that arena */
	struct described_function *function; /* that holds the place, or NULL */
	bool is_in_rows; /* the function has kept the answer, so that nobody else need */
};

/* False for "not mine". *rule is constant, or in the arena, or NULL if memory ran out. */
typedef bool rule_source(struct rule_query *query, const struct rule **rule);

rule_source rule_of_trampoline, rule_of_coroutine_end, rule_of_conditional_code, rule_from_cfi,
	rule_from_exidx_at_call, rule_from_code, rule_from_exidx, rule_of_stub;

#endif
