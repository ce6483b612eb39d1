#include "unwind/walk/rule_cache.h"

#include "unwind/modules/rule_sources.h"

static int find_rule(const struct machine *machine, const struct space *space, struct place pc,
		     const struct rule **rule, bool *in_entry, struct unspool_error *error)
{
	struct whereabouts where;

	TRY(space_locate(space, pc, &where, error));
	*in_entry = where.module && entry_function_holds(&where.module->entry, where.place);
	if (where.module && where.module->machine == machine)
		return module_rule(where.module, where.place, rule, error);
	if (where.module)
		*rule = rule_ending(UNSPOOL_STOP_UNSUPPORTED_ABI);
	else if (where.region && !where.finding)
		*rule = rule_ending(UNSPOOL_STOP_NO_RULE);
	else if (where.finding && where.finding->report.state != UNSPOOL_MODULE_MISSING)
		*rule = rule_ending(UNSPOOL_STOP_MODULE_MISMATCH);
	else
		*rule = rule_ending(UNSPOOL_STOP_MODULE_MISSING);
	return 0;
}

static bool take_saved_offset(const struct location *change, int16_t *offset)
{
	*offset = (int16_t)change->offset;
	return change->kind == LOCATION_AT_CFA && *offset == change->offset && *offset;
}

static enum shortcut find_shortcut(const struct machine *machine, struct cached_rule *slot)
{
	const struct rule *rule = slot->rule;
	uint8_t usual_column = machine->return_column;

	slot->cfa_offset = (int32_t)rule->cfa.offset;
	if (rule->ends || rule->apply || rule->method != UNSPOOL_METHOD_CFI ||
	    rule->return_column != usual_column || rule->cfa.kind != LOCATION_IS_REGISTER ||
	    rule->cfa.offset != slot->cfa_offset)
		return SHORTCUT_NONE;
	for (const struct location *change = rule->changes; change < rule->changes + rule->count;
	     change++) {
		if (change->target == machine->sp ||
		    (change->target == machine->fp &&
		     !take_saved_offset(change, &slot->fp_offset)) ||
		    (change->target == usual_column &&
		     !take_saved_offset(change, &slot->return_offset)))
			return SHORTCUT_NONE;
	}
	if (rule->cfa.source == machine->sp && slot->return_offset)
		return SHORTCUT_FROM_SP;
	if (rule->cfa.source == machine->fp && slot->return_offset)
		return SHORTCUT_FROM_FP;
	return rule->cfa.source == machine->sp && !machine->call_push ? SHORTCUT_LEAF
								      : SHORTCUT_NONE;
}

int rule_cache_fill(struct cached_rule *slot, const struct machine *machine,
		    const struct space *space, struct place pc, struct unspool_error *error)
{
	const struct rule *rule;
	bool in_entry;

	TRY(find_rule(machine, space, pc, &rule, &in_entry, error));
	*slot = (struct cached_rule){
		.pc = pc.address, .rule = rule, .space = space->number, .exact = pc.exact};
	slot->shortcut = in_entry ? SHORTCUT_NONE : find_shortcut(machine, slot);
	return 0;
}
