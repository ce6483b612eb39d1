/* Rules from .ARM.exidx: trusted at a call, and elsewhere only if the instructions don't tell. */
#include "unwind/rules/code/code.h"
#include "unwind/rules/exidx/exidx.h"
#include "unwind/rules/source.h"

bool rule_from_exidx(const struct rule_query *query, const struct rule **rule)
{
	struct row row;

	/* Assembly that calls without describing its frame has the entry of a leaf. */
	if (!exidx_find_row(query->code->image, place_instruction(query->place), &row) ||
	    (!query->place.exact && row.registers[row.return_column].kind == LOCATION_SAME))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CFI);
	return true;
}

bool rule_from_exidx_at_call(const struct rule_query *query, const struct rule **rule)
{
	return !query->place.exact && rule_from_exidx(query, rule);
}
