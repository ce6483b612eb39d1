/* Rules from call frame information, checked against the code where it is known to fall short. */
#include "formats/elf/cfi.h"
#include "unwind/rules/code/code_rules.h"
#include "unwind/rules/source.h"

static bool correct_by_code(const struct rule_query *query, struct row *row)
{
	struct code *code = query->code;

	if (!query->place.exact)
		return false;
	if (code->machine->cfi_errs_in_libc || fde_is_one_frame(&query->fde))
		return code_check_row(code, query->place.address, row);
	return fde_needs_code(&query->fde, code->machine)
		       ? code_correct_row(code, &query->fde, query->place.address, row)
		       : code_find_thunk_row(code, &query->fde, query->place.address, row);
}

bool rule_from_cfi(const struct rule_query *query, const struct rule **rule)
{
	const struct arch *arch = arch_of(query->code->machine);
	struct row row;

	if (!query->table)
		return false;
	if (!cfi_row_at(query->table, &query->fde, place_instruction(query->place), &row)) {
		*rule = rule_ending(UNSPOOL_STOP_BAD_RULE);
		return true;
	}
	if (arch->mend_cfi)
		arch->mend_cfi(query->table, &query->fde, query->place, &row);

	/* Assembly that calls without describing its frame has the entry of a leaf. */
	if (!query->place.exact && row.return_column == query->code->machine->link &&
	    row.registers[row.return_column].kind == LOCATION_SAME &&
	    code_reads_backwards(query->code))
		return false;

	bool corrected = correct_by_code(query, &row);

	*rule = rule_from_row(query->arena, &row,
			      corrected ? UNSPOOL_METHOD_CODE : UNSPOOL_METHOD_CFI);
	return true;
}
