#include "unwind/modules/rule_sources.h"

#include "formats/base/pool.h"
#include "formats/base/text.h"
#include "formats/elf/symbols.h"
#include "unwind/rules/code/code_rules.h"
#include "unwind/rules/source.h"

#include <stdio.h>

/* After the module's runtime, if it has one. spool/reduce.c must keep what each of them reads. */
static rule_source *const sources[] = {
	rule_of_trampoline,	 rule_of_coroutine_end, rule_of_conditional_code, rule_from_cfi,
	rule_from_exidx_at_call, rule_from_code,	rule_from_exidx,	  rule_of_stub,
};

static int find_function(struct module *module, uint64_t address, struct described_function **found,
			 struct unspool_error *error)
{
	const struct frame_table *table;
	struct fde fde;

	*found = table_get(&module->functions,
			   frame_table_start_before(&module->cfi.eh_frame, address));
	if (*found && (*found)->table == &module->cfi.eh_frame && address >= (*found)->fde.start &&
	    address < (*found)->fde.end)
		return 0;
	TRY(frame_tables_find(&module->cfi, address, &table, &fde, error));
	*found = table ? table_get(&module->functions, fde.start) : NULL;
	if (!table || (*found && (*found)->fde.instructions.at == fde.instructions.at))
		return 0;

	const struct described_function fresh = describe_function(&module->code, table, &fde);

	*found = arena_copy(&module->rules.arena, &fresh, sizeof(fresh));
	TRY_ALLOC(*found && table_put(&module->functions, fde.start, *found), error);
	module_cache_count(&module->rules);
	return 0;
}

static int ask_sources(struct module *module, struct rule_query *query, const struct rule **rule,
		       struct unspool_error *error)
{
	bool is_runtimes = module->runtime &&
			   module->runtime->find_rule(module->runtime_state, module->machine,
						      query->place, query->arena, rule);

	if (is_runtimes && *rule != rule_ending(UNSPOOL_STOP_NO_RULE))
		return 0;
	if (!is_runtimes)
		TRY(find_function(module, place_instruction(query->place), &query->function,
				  error));
	for (size_t i = 0; i < ARRAY_SIZE(sources); i++)
		if (sources[i](query, rule))
			return 0;
	*rule = rule_ending(UNSPOOL_STOP_NO_RULE);
	return 0;
}

static int work_out(struct module *module, struct place place, const struct rule **rule,
		    struct unspool_error *error)
{
	struct rule_query query = {.place = place,
				   .code = &module->code,
				   .arena = &module->rules.arena,
				   .distinct = &module->distinct_rules};

	module->code.failed = false;
	TRY(ask_sources(module, &query, rule, error));
	if (module->code.failed ||
	    (!query.is_in_rows && !module_cache_put(&module->rules, place_key(place), *rule)))
		return fail_memory(error);
	return 0;
}

int module_rule(struct module *module, struct place place, const struct rule **rule,
		struct unspool_error *error)
{
	LOCK(&module->rules.lock);
	*rule = table_get(&module->rules.results, place_key(place));
	return *rule ? 0 : work_out(module, place, rule, error);
}

#define FUNCTION_SIZE_LIMIT (128 * KIB)
#define CALL_SIZE 4
#define PLT_SUFFIX "@plt"

static struct code *hold_code(struct module *module)
{
	pthread_mutex_lock(&module->rules.lock);
	module->code.failed = false;
	return &module->code;
}

static int release_code(struct module *module, int status, struct unspool_error *error)
{
	const bool failed = module->code.failed;

	pthread_mutex_unlock(&module->rules.lock);
	return status >= 0 && failed ? fail_memory(error) : status;
}

/* The bounds are 0 if they aren't known. */
static int find_any_bounds(struct module *module, uint64_t address, struct symbol *bounds,
			   struct unspool_error *error)
{
	const struct frame_table *table;
	struct fde fde;

	*bounds = (struct symbol){0};
	TRY(frame_tables_find(&module->cfi, address, &table, &fde, error));
	if (table)
		*bounds = (struct symbol){.start = fde.start, .end = fde.end};
	else if (!symtab_find(module->symtab, address, bounds))
		*bounds = (struct symbol){0};
	return 0;
}

/* The same, of a function that is small enough to read. */
static int find_bounds(struct module *module, uint64_t address, struct symbol *bounds,
		       struct unspool_error *error)
{
	TRY(find_any_bounds(module, address, bounds, error));
	if (bounds->end - bounds->start > FUNCTION_SIZE_LIMIT)
		*bounds = (struct symbol){0};
	return 0;
}

int module_frame_size(struct module *module, struct place place, uint8_t base, int32_t *size,
		      struct unspool_error *error)
{
	struct code *code = hold_code(module);
	struct symbol bounds;
	int status = find_bounds(module, place_instruction(place), &bounds, error);

	*size = read_frame_size(code, bounds.start, bounds.end, place, base);
	return release_code(module, status, error);
}

int module_may_call(struct module *module, uint64_t return_address, struct module *library,
		    struct place place, struct unspool_error *error)
{
	struct code *code = hold_code(module);
	struct symbol bounds = {0};
	int status = library == module
			     ? find_bounds(module, place_instruction(place), &bounds, error)
			     : 0;

	return release_code(
		module, status ?: call_may_lead_to(code, return_address, bounds.start, bounds.end),
		error);
}

int module_function_at(struct module *module, struct place place, struct callee *function,
		       struct unspool_error *error)
{
	struct symbol bounds;

	hold_code(module);

	int status = find_bounds(module, place_instruction(place), &bounds, error);

	*function = (struct callee){module, bounds.start};
	return release_code(module, status, error);
}

int module_function_around(struct module *module, uint64_t address, struct symbol *function,
			   struct unspool_error *error)
{
	struct symbol symbol;
	const bool is_named = symtab_find(module->symtab, address, &symbol);

	LOCK(&module->rules.lock);
	TRY(find_any_bounds(module, address, function, error));
	if (is_named && symbol.start >= function->start)
		*function = symbol;
	return 0;
}

static struct callee callee_of(struct module *module, const struct instruction *call,
			       struct module *library)
{
	const uint64_t target = code_plain(&module->code, call->target);
	struct symbol symbol;
	char name[256];

	if (call->flow != FLOW_CALL || !target)
		return (struct callee){0};
	if (!symtab_find(module->symtab, target, &symbol) || !ends_with(symbol.name, PLT_SUFFIX))
		return (struct callee){module, target};
	snprintf(name, sizeof(name), "%.*s", (int)(strlen(symbol.name) - strlen(PLT_SUFFIX)),
		 symbol.name);
	return (struct callee){library, code_plain(&library->code,
						   elf_defined_address(library->code.image, name))};
}

int module_callee_before(struct module *module, uint64_t return_address, struct module *library,
			 struct callee *callee, struct unspool_error *error)
{
	struct code *code = hold_code(module);
	const struct instruction call = code_instruction(
		code, code_address(code, (struct place){return_address, false}) - CALL_SIZE);

	*callee = call.size == CALL_SIZE ? callee_of(module, &call, library) : (struct callee){0};
	return release_code(module, 0, error);
}

/* Sets *calls to the first one's return address, times four, plus how many there are, up to two. */
static int find_calls(struct callee caller, struct callee callee, uint64_t *calls,
		      struct unspool_error *error)
{
	struct code *code = &caller.module->code;
	struct symbol bounds;

	TRY(find_bounds(caller.module, caller.start, &bounds, error));
	for (uint64_t at = code_address(code, (struct place){caller.start, true});
	     at >= caller.start && at < bounds.end && *calls % 4 < 2;) {
		const struct instruction instruction = code_instruction(code, at);
		const struct callee called = callee_of(caller.module, &instruction, callee.module);

		at += instruction.size ?: CALL_SIZE;
		if (called.start && called.start == callee.start && called.module == callee.module)
			*calls = (*calls ?: code_plain(code, at) * 4) + 1;
	}
	return 0;
}

int module_count_calls(struct callee caller, struct callee callee, uint64_t *return_address,
		       struct unspool_error *error)
{
	const uint64_t key = hash_mix(
		hash_mix(callee.module->files.binary.fingerprint, callee.start), caller.start);
	struct code *code = hold_code(caller.module);
	const uint64_t known = table_get_number(&code->calls, key);
	uint64_t calls = known ? known - 1 : 0;
	int status = known ? 0 : find_calls(caller, callee, &calls, error);

	if (!known && !status && !code->failed)
		code->failed = !table_put_number(&code->calls, key, calls + 1);
	*return_address = calls / 4;
	return release_code(caller.module, status ?: (int)(calls % 4), error);
}
