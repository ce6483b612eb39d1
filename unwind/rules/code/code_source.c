/* Rules for places that are known by their instructions. */
#include "unwind/rules/code/code_rules.h"
#include "unwind/rules/source.h"

/* A return address that follows no call has the call frame information of what lies before it. */
static bool may_be_made_up(const struct rule_query *query)
{
	return !query->table || query->place.address == query->fde.end;
}

/* Some kernels give their trampoline call frame information for two registers only. */
bool rule_of_trampoline(const struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!(may_be_made_up(query) || query->fde.is_signal_frame) ||
	    !code_is_trampoline(query->code, query->place))
		return false;
	row_in_trampoline(query->code->machine, &row);
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_SIGNAL);
	return true;
}

/* makecontext makes up a return address at the start of a function, perhaps at a landing pad. */
bool rule_of_coroutine_end(const struct rule_query *query, const struct rule **rule)
{
	const struct arch *arch = arch_of(query->code->machine);
	const size_t size = sizeof(arch->coroutine_end);
	struct cursor bytes = elf_image_at(query->code->image, query->place.address);
	const uint8_t *start = cursor_take(&bytes, 2 * size);
	struct fde fde;

	*rule = rule_ending(UNSPOOL_STOP_ROOT);
	return may_be_made_up(query) && !query->place.exact && start &&
	       (memcmp(start, arch->coroutine_end, size) == 0 ||
		memcmp(start + size, arch->coroutine_end, size) == 0) &&
	       frame_table_find(query->code->eh_frame, query->place.address, &fde) &&
	       fde.start == query->place.address;
}

bool rule_from_code(const struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!code_find_row(query->code, query->place, &row))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CODE);
	return true;
}
