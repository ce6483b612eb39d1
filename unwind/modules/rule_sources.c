#include "unwind/modules/rule_sources.h"

#include "unwind/rules/cfi/interpreter.h"
#include "unwind/rules/code/code_rules.h"
#include "unwind/runtimes/go/go_rules.h"

static int load_debug_frames(struct module *module, struct unspool_error *error)
{
	const struct object *holders[] = {&module->files.binary, &module->files.debug,
					  &module->minidebug};

	for (size_t i = 0; !module->has_debug_frames && i < ARRAY_SIZE(holders); i++) {
		frame_table_close(&module->debug_frames[i]);
		TRY(frame_table_open_debug(&module->debug_frames[i], &holders[i]->image, error));
	}
	module->has_debug_frames = true;
	return 0;
}

/* Sets *table to the one that has an FDE for the address, or to NULL. */
static int find_fde(struct module *module, uint64_t address, const struct frame_table **table,
		    struct fde *fde, struct unspool_error *error)
{
	*table = &module->eh_frame;
	if (frame_table_find(*table, address, fde))
		return 0;
	TRY(load_debug_frames(module, error));
	for (size_t i = 0; i < ARRAY_SIZE(module->debug_frames); i++) {
		*table = &module->debug_frames[i];
		if (frame_table_find(*table, address, fde))
			return 0;
	}
	*table = NULL;
	return 0;
}

/*
 * The aarch64 PLT pushes the link register before it jumps to the resolver, and glibc's CFI puts
 * the CFA below that push. No frame can hold its return address above its own top.
 */
static void cover_return_address(struct row *row)
{
	const struct location *saved = &row->registers[row->return_column];

	if (row->is_signal_frame || row->cfa.kind != LOCATION_IS_REGISTER ||
	    saved->kind != LOCATION_AT_CFA || saved->offset != 8)
		return;
	row->cfa.offset = (int64_t)((uint64_t)row->cfa.offset + 16);
	for (size_t i = 0; i < REGISTER_COUNT; i++)
		if (row->registers[i].kind == LOCATION_AT_CFA)
			row->registers[i].offset =
				(int64_t)((uint64_t)row->registers[i].offset - 16);
}

/* glibc's aarch64 assembly describes an unusual entry only after the landing pad that starts it. */
static void look_past_landing_pad(const struct frame_table *table, const struct fde *fde,
				  struct row *row)
{
	struct row next;

	if (!cfi_row_at(table, fde, fde->start + 4, &next))
		return;

	const struct location *saved = &next.registers[next.return_column];

	if (saved->kind == LOCATION_UNDEFINED ||
	    (saved->kind == LOCATION_AT_CFA && saved->offset == 8))
		*row = next;
}

/* NULL if memory ran out. */
static const struct rule *rule_from_fde(struct module *module, const struct frame_table *table,
					const struct fde *fde, struct place place)
{
	struct row row;

	if (!cfi_row_at(table, fde, place_instruction(place), &row))
		return rule_ending(UNSPOOL_STOP_BAD_RULE);
	if (module->arch->link != NO_REGISTER) {
		if (place.address == fde->start)
			look_past_landing_pad(table, fde, &row);
		cover_return_address(&row);
	}

	bool corrected = place.exact &&
			 (fde_needs_code(fde, module->arch->machine)
				  ? code_correct_row(&module->code, fde, place.address, &row)
				  : code_find_thunk_row(&module->code, fde, place.address, &row));

	return rule_from_row(&module->rules.arena, &row,
			     corrected ? UNSPOOL_METHOD_CODE : UNSPOOL_METHOD_CFI);
}

/* makecontext makes up a return address at the start of a function, perhaps at a landing pad. */
static bool is_coroutine_end(const struct module *module, struct place place)
{
	const size_t size = sizeof(module->arch->coroutine_end);
	struct cursor code = elf_image_at(&module->files.binary.image, place.address);
	const uint8_t *start = cursor_take(&code, 2 * size);
	struct fde fde;

	return !place.exact && start &&
	       (memcmp(start, module->arch->coroutine_end, size) == 0 ||
		memcmp(start + size, module->arch->coroutine_end, size) == 0) &&
	       frame_table_find(&module->eh_frame, place.address, &fde) &&
	       fde.start == place.address;
}

static int work_out(struct module *module, struct place place, const struct rule **rule,
		    struct unspool_error *error)
{
	const struct frame_table *table;
	struct fde fde;
	struct row row;

	if (go_find_rule(&module->go, module->arch, place, &module->rules.arena, rule))
		return module_cache_put(&module->rules, place_key(place), *rule)
			       ? 0
			       : fail_memory(error);
	TRY(find_fde(module, place_instruction(place), &table, &fde, error));
	module->code.failed = false;
	/* Some kernels give their trampoline CFI for two registers only. */
	if ((!table || fde.is_signal_frame || place.address == fde.end) &&
	    code_is_trampoline(&module->code, place)) {
		row_in_trampoline(module->arch, &row);
		*rule = rule_from_row(&module->rules.arena, &row, UNSPOOL_METHOD_SIGNAL);
	} else if ((!table || place.address == fde.end) && is_coroutine_end(module, place)) {
		*rule = rule_ending(UNSPOOL_STOP_ROOT);
	} else if (table) {
		*rule = rule_from_fde(module, table, &fde, place);
	} else if (code_find_row(&module->code, place, &row)) {
		*rule = rule_from_row(&module->rules.arena, &row, UNSPOOL_METHOD_CODE);
	} else {
		*rule = rule_ending(UNSPOOL_STOP_NO_RULE);
	}
	if (module->code.failed || !module_cache_put(&module->rules, place_key(place), *rule))
		return fail_memory(error);
	return 0;
}

int module_rule(struct module *module, struct place place, const struct rule **rule,
		struct unspool_error *error)
{
	pthread_mutex_lock(&module->rules.lock);
	*rule = table_get(&module->rules.results, place_key(place));

	int status = *rule ? 0 : work_out(module, place, rule, error);

	pthread_mutex_unlock(&module->rules.lock);
	return status;
}
