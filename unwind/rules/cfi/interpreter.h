/* Runs the call frame instructions of an FDE. */
#ifndef UNWIND_RULES_CFI_INTERPRETER_H
#define UNWIND_RULES_CFI_INTERPRETER_H

#include "formats/elf/frame_table.h"
#include "unwind/rules/rule.h"

#define CFI_REMEMBER_LIMIT 32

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
