/* Runs the call frame instructions of an FDE. */
#ifndef FORMATS_ELF_CFI_H
#define FORMATS_ELF_CFI_H

#include "formats/elf/frame_table.h"

#define CFI_REMEMBER_LIMIT 32

enum location_kind {
	LOCATION_SAME, /* the caller's value is still in the register */
	LOCATION_UNDEFINED,
	LOCATION_AT_CFA,	/* saved at CFA + offset */
	LOCATION_IS_CFA,	/* equals CFA + offset */
	LOCATION_IS_REGISTER,	/* equals register `source` + offset */
	LOCATION_AT_EXPRESSION, /* saved where the expression points */
	LOCATION_IS_EXPRESSION,
};

struct location {
	uint8_t kind;	/* enum location_kind */
	uint8_t target; /* the register that this restores */
	uint8_t source;
	uint32_t expression_size;
	union {
		int64_t offset;
		const uint8_t *expression;
	};
};

struct frame_state;
struct rule;

/* Runs a rule in the place of rule_apply, for a step that no row can tell, as to another stack. */
typedef bool rule_runner(const struct rule *rule, struct frame_state *state);

/* A rule being worked out. All zeroes leaves every register the same, and has no CFA yet. */
struct row {
	struct location cfa; /* IS_REGISTER or IS_EXPRESSION */
	struct location registers[REGISTER_COUNT];
	/* Outlasts an expression: assembly returns to it with DW_CFA_def_cfa_register alone. */
	int64_t last_cfa_offset;
	uint8_t return_column;
	bool is_signal_frame;
	uint64_t start,
		end; /* an FDE's instructions give the same row for all of these addresses */
	/* The unwinder's, for rows that it works out in other ways. */
	bool forks;	    /* just after clone: a thread whose system call gave 0 has no caller */
	rule_runner *apply; /* or NULL */
	/* Holds instead, for all that the code tells. The one that leads to a caller is taken. */
	const struct rule *otherwise;
};

/*
 * The row in force at an address within the FDE, whose register 0 stands for `first_column`. False
 * if the instructions are malformed.
 */
bool cfi_columns_at(const struct frame_table *table, const struct fde *fde, uint64_t address,
		    uint64_t first_column, struct row *row);

/* Vector and system registers play no part in finding callers. */
static inline bool cfi_row_at(const struct frame_table *table, const struct fde *fde,
			      uint64_t address, struct row *row)
{
	return cfi_columns_at(table, fde, address, 0, row);
}

#endif
