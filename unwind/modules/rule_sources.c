#include "unwind/modules/rule_sources.h"

#include "unwind/rules/source.h"

/* After the module's runtime, if it has one. spool/reduce.c must keep what each of them reads. */
static rule_source *const sources[] = {
	rule_of_trampoline,	 rule_of_coroutine_end, rule_of_conditional_code, rule_from_cfi,
	rule_from_exidx_at_call, rule_from_code,	rule_from_exidx,	  rule_of_stub,
};

static int ask_sources(struct module *module, struct place place, const struct rule **rule,
		       struct unspool_error *error)
{
	struct rule_query query = {
		.place = place, .code = &module->code, .arena = &module->rules.arena};
	bool is_runtimes = module->runtime &&
			   module->runtime->find_rule(module->runtime_state, module->machine, place,
						      query.arena, rule);

	if (is_runtimes && *rule != rule_ending(UNSPOOL_STOP_NO_RULE))
		return 0;
	if (!is_runtimes)
		TRY(frame_tables_find(&module->cfi, place_instruction(place), &query.table,
				      &query.fde, error));
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i](&query, rule))
			return 0;
	*rule = rule_ending(UNSPOOL_STOP_NO_RULE);
	return 0;
}

static int work_out(struct module *module, struct place place, const struct rule **rule,
		    struct unspool_error *error)
{
	module->code.failed = false;
	TRY(ask_sources(module, place, rule, error));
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
