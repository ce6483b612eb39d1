#include "unwind/rules/source.h"

#include "unwind/rules/code/code_rules.h"

static int open_debug_frames(struct frame_tables *tables, struct unspool_error *error)
{
	for (size_t i = 0; !tables->has_debug_frames && i < DEBUG_FRAME_LIMIT; i++) {
		frame_table_close(&tables->debug_frames[i]);
		TRY(frame_table_open_debug(&tables->debug_frames[i], tables->holders[i], error));
	}
	tables->has_debug_frames = true;
	return 0;
}

int frame_tables_find(struct frame_tables *tables, uint64_t address,
		      const struct frame_table **table, struct fde *fde,
		      struct unspool_error *error)
{
	*table = &tables->eh_frame;
	if (frame_table_find(*table, address, fde))
		return 0;
	TRY(open_debug_frames(tables, error));
	for (size_t i = 0; i < DEBUG_FRAME_LIMIT; i++) {
		*table = &tables->debug_frames[i];
		if (frame_table_find(*table, address, fde))
			return 0;
	}
	*table = NULL;
	return 0;
}

void frame_tables_close(struct frame_tables *tables)
{
	for (size_t i = 0; i < DEBUG_FRAME_LIMIT; i++)
		frame_table_close(&tables->debug_frames[i]);
	frame_table_close(&tables->eh_frame);
}

/* Rules from call frame information, checked against the code where it is known to fall short. */

struct described_function describe_function(struct code *code, const struct frame_table *table,
					    const struct fde *fde)
{
	return (struct described_function){
		.table = table,
		.fde = *fde,
		.needs_check = code->machine->cfi_errs_in_libc || fde_is_one_frame(fde) ||
			       fde_needs_code(fde, code->machine) || code_is_thunk(code, fde)};
}

static bool correct_by_code(const struct rule_query *query, struct row *row)
{
	const struct fde *fde = &query->function->fde;
	struct code *code = query->code;

	if (fde_is_one_frame(fde) || (code->machine->cfi_errs_in_libc && !code_is_thunk(code, fde)))
		return code_check_row(code, query->place.address, row);
	return fde_needs_code(fde, code->machine)
		       ? code_correct_row(code, fde, query->place.address, row)
		       : code_find_thunk_row(code, fde, query->place.address, row);
}

/* In the place of the narrowest, if this is wider. */
static bool keep_row(struct described_function *function, uint64_t start, uint64_t end,
		     const struct rule *rule, bool is_leaf)
{
	const uint64_t offset = start - function->fde.start, size = end - start;
	size_t narrowest = 0;

	for (size_t i = 1; i < KNOWN_ROWS; i++)
		if (function->rows[i].size < function->rows[narrowest].size)
			narrowest = i;
	if (!rule || (offset | size) > UINT32_MAX || size <= function->rows[narrowest].size)
		return false;
	function->rows[narrowest] = (struct known_row){(uint32_t)offset, (uint32_t)size, rule};
	function->leaves =
		(uint8_t)((function->leaves & ~BIT(narrowest)) | (uint64_t)is_leaf << narrowest);
	return true;
}

/* Assembly that calls without describing its frame has the entry of a leaf. */
static bool is_believed(const struct rule_query *query, bool is_leaf)
{
	return query->place.exact || !is_leaf || !code_reads_backwards(query->code);
}

bool rule_from_cfi(struct rule_query *query, const struct rule **rule)
{
	struct described_function *function = query->function;
	const struct machine *machine = query->code->machine;
	const uint64_t address = place_instruction(query->place);
	struct row row;

	if (!function)
		return false;

	const bool needs_check = query->place.exact && function->needs_check;
	const bool is_like_others = !needs_check && query->place.address != function->fde.start;

	for (size_t i = 0; is_like_others && i < KNOWN_ROWS; i++) {
		if (address - function->fde.start - function->rows[i].offset >=
		    function->rows[i].size)
			continue;
		*rule = function->rows[i].rule;
		return query->is_in_rows = is_believed(query, function->leaves & BIT(i));
	}
	if (!cfi_row_at(function->table, &function->fde, address, &row)) {
		*rule = rule_ending(UNSPOOL_STOP_BAD_RULE);
		return true;
	}

	const uint64_t start = row.start, end = row.end;

	if (arch_of(machine)->mend_cfi)
		arch_of(machine)->mend_cfi(function->table, &function->fde, query->place, &row);

	const bool is_leaf = row.return_column == machine->link &&
			     row.registers[row.return_column].kind == LOCATION_SAME;

	if (!is_believed(query, is_leaf))
		return false;

	const bool corrected = needs_check && correct_by_code(query, &row);

	*rule = rule_intern(query->arena, query->distinct, &row,
			    corrected ? UNSPOOL_METHOD_CODE : UNSPOOL_METHOD_CFI);
	query->is_in_rows = is_like_others && keep_row(function, start, end, *rule, is_leaf);
	return true;
}

/* Rules from .ARM.exidx: trusted at a call, and elsewhere only if the instructions don't tell. */

bool rule_from_exidx(struct rule_query *query, const struct rule **rule)
{
	struct row row;

	/* Assembly that calls without describing its frame has the entry of a leaf. */
	if (!exidx_find_row(query->code->image, place_instruction(query->place), &row) ||
	    (!query->place.exact && row.registers[row.return_column].kind == LOCATION_SAME))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CFI);
	return true;
}

bool rule_from_exidx_at_call(struct rule_query *query, const struct rule **rule)
{
	return !query->place.exact && rule_from_exidx(query, rule);
}

/* Rules for places that are known by their instructions. */

#define DEAD_END_LIMIT 3	  /* instructions */
#define COROUTINE_START_LIMIT 512 /* bytes */

/* A return address that follows no call has the call frame information of what lies before it. */
static bool may_be_made_up(const struct rule_query *query)
{
	return !query->function || query->place.address == query->function->fde.end;
}

/* Some kernels give their trampoline call frame information for two registers only. */
bool rule_of_trampoline(struct rule_query *query, const struct rule **rule)
{
	if (query->code->machine->call_push && !may_be_made_up(query) &&
	    !query->function->fde.is_signal_frame)
		return false;

	const struct trampoline *found = code_find_trampoline(query->code, query->place);
	struct row row;

	if (!found)
		return false;
	row_in_trampoline(query->code->machine, found->offset, &row);
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_SIGNAL);
	return true;
}

static bool has_coroutine_end_at(const struct code *code, uint64_t address)
{
	const struct arch *arch = arch_of(code->machine);
	struct cursor bytes = elf_image_at(code->image, address);

	return cursor_left(&bytes) >= arch->coroutine_end_size &&
	       memcmp(bytes.at, arch->coroutine_end, arch->coroutine_end_size) == 0;
}

/* Libraries of fibers make up the address of code that follows no call, and soon exits. */
static bool is_dead_end(const struct rule_query *query)
{
	struct code *code = query->code;
	uint64_t address = query->place.address;

	if (query->place.exact || !may_be_made_up(query) || code_may_be_returned_to(code, address))
		return false;
	for (int i = 0; i < DEAD_END_LIMIT; i++) {
		struct instruction instruction = code_instruction(code, address);

		address += instruction.size;
		if (instruction.flow == FLOW_CALL)
			return instruction.never_returns;
		if (instruction.flow != FLOW_NEXT)
			break;
	}
	return false;
}

/* makecontext makes up a return address at the start of a function, perhaps at a landing pad. */
bool rule_of_coroutine_end(struct rule_query *query, const struct rule **rule)
{
	const struct code *code = query->code;
	const uint64_t address = query->place.address, landing_pad = 4;
	const uint8_t call_size = arch_of(code->machine)->coroutine_call_size;
	struct fde fde;

	/* This spares nearly every place a look at its code, which is a miss of the cache. */
	if (!may_be_made_up(query) &&
	    (code->lacks_libc ||
	     query->function->fde.end - query->function->fde.start > COROUTINE_START_LIMIT))
		return false;
	*rule = rule_ending(UNSPOOL_STOP_ROOT);
	if (is_dead_end(query))
		return true;
	if (query->place.exact || call_size)
		return !query->place.exact && has_coroutine_end_at(code, address - call_size);
	if (may_be_made_up(query) && frame_table_find(code->eh_frame, address, &fde) &&
	    fde.start == address)
		return has_coroutine_end_at(code, address) ||
		       has_coroutine_end_at(code, address + landing_pad);
	return has_coroutine_end_at(code, address) && !code_may_be_returned_to(code, address);
}

bool rule_of_conditional_code(struct rule_query *query, const struct rule **rule)
{
	struct row rows[2];

	if (!code_find_conditional_rows(query->code, query->place, rows))
		return false;
	rows[0].otherwise = rule_from_row(query->arena, &rows[1], UNSPOOL_METHOD_CODE);
	*rule = rows[0].otherwise ? rule_from_row(query->arena, &rows[0], UNSPOOL_METHOD_CODE)
				  : NULL;
	return true;
}

bool rule_of_stub(struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!code_find_stub_row(query->code, query->place, &row))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CODE);
	return true;
}

bool rule_from_code(struct rule_query *query, const struct rule **rule)
{
	struct row row;

	if (!code_find_row(query->code, query->place, &row))
		return false;
	*rule = rule_from_row(query->arena, &row, UNSPOOL_METHOD_CODE);
	return true;
}
