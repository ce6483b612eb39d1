#include "unwind/rules/code/paths.h"

#define GLANCE_LIMIT 4
/* How far a callee is read, to see whether it returns. */
#define CALLEE_DEPTH_LIMIT 3
#define CALLEE_INSTRUCTION_LIMIT 200

static bool was_visited(const struct paths *paths, const struct emulator *emulator)
{
	return table_get_number(&paths->visited, emulator->address) & BIT(emulator->assumed);
}

static void queue(struct paths *paths, emulator_list *emulators, const struct emulator *emulator)
{
	if (!was_visited(paths, emulator))
		paths->code->failed |= !vector_push(emulators, *emulator);
}

void paths_start(struct paths *paths, struct code *code, const struct emulator *start)
{
	*paths = (struct paths){.code = code};
	queue(paths, &paths->now, start);
}

void paths_start_at_entry(struct paths *paths, struct code *code, uint64_t entry)
{
	struct emulator start;

	emulator_start_at_entry(&start, code->machine, entry);
	paths_start(paths, code, &start);
}

/* Whether the code runs straight into a trap, as musl's __stack_chk_fail does. */
static bool traps_at_once(struct code *code, uint64_t address)
{
	for (int i = 0; i < GLANCE_LIMIT; i++) {
		struct instruction instruction = code_instruction(code, address);

		if (instruction.flow != FLOW_NEXT && instruction.flow != FLOW_PADDING)
			return instruction.flow == FLOW_STOP && instruction.size;
		address += instruction.size;
	}
	return false;
}

static uint64_t skip_padding(struct code *code, uint64_t address)
{
	for (int i = 0; i < GLANCE_LIMIT; i++) {
		struct instruction instruction = code_instruction(code, address);

		if (instruction.flow != FLOW_PADDING)
			break;
		address += instruction.size;
	}
	return address;
}

static bool finds_way_out(struct code *code, uint64_t callee, uint8_t depth)
{
	CLEANUP(paths_free) struct paths paths;

	paths_start_at_entry(&paths, code, callee);
	paths.depth = depth;
	while (paths_next(&paths))
		if (paths.instruction.flow == FLOW_RETURN ||
		    paths.instruction.flow == FLOW_COMPUTED || !paths.instruction.size ||
		    paths.visited.count > CALLEE_INSTRUCTION_LIMIT)
			return true;
	return false;
}

/* The answer depends on the depth, so that it doesn't on the order of questions. */
static bool callee_returns(struct code *code, uint64_t callee, uint8_t depth)
{
	uint64_t key = callee * (CALLEE_DEPTH_LIMIT + 1) + depth,
		 known = table_get_number(&code->endings, key);

	if (!known) {
		known = 1 + (depth == CALLEE_DEPTH_LIMIT || finds_way_out(code, callee, depth + 1));
		code->failed |= !table_put_number(&code->endings, key, known);
	}
	return known - 1;
}

/* A call that is followed by its own callee is the last instruction of its function. */
static bool may_return(const struct paths *paths, uint64_t callee, uint64_t return_address)
{
	struct code *code = paths->code;

	if (!callee || skip_padding(code, return_address) == callee)
		return !callee;
	return code_reads_backwards(code) ? callee_returns(code, callee, paths->depth)
					  : !traps_at_once(code, callee);
}

static void queue_cases(struct paths *paths, uint64_t jump)
{
	const struct decoder *decoder = arch_of(paths->code->machine)->decoder;
	struct code_window window;

	for (size_t i = paths->instruction.case_count;
	     i-- && code_window_at(paths->code, jump, &window);) {
		paths->emulator.address = decoder->case_target(&window, i);
		queue(paths, &paths->now, &paths->emulator);
	}
}

/* Returns whether the emulator goes straight on to another instruction. */
static bool run_current(struct paths *paths)
{
	struct emulator *emulator = &paths->emulator;
	const struct instruction *instruction = &paths->instruction;

	if (!emulator_run(emulator, paths->code->machine, instruction))
		return false;

	uint64_t next = emulator->address;

	switch (instruction->flow) {
	case FLOW_CALL:
		if (!instruction->never_returns && may_return(paths, instruction->target, next))
			queue(paths, &paths->past_calls, emulator);
		return false;
	case FLOW_BRANCH:
		emulator->address = instruction->target;
		queue(paths, &paths->now, emulator);
		emulator->address = next;
		return true;
	case FLOW_JUMP:
		emulator->address = instruction->target;
		emulator->assumed = 0;
		return true;
	case FLOW_COMPUTED:
		queue_cases(paths, next - instruction->size);
		return false;
	default:
		return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_PADDING ||
		       (instruction->flow == FLOW_SYSCALL && !instruction->never_returns);
	}
}

static bool take_queued(struct paths *paths)
{
	if (!paths->now.count) {
		emulator_list empty = paths->now;

		paths->now = paths->past_calls;
		paths->past_calls = empty;
	}
	if (!paths->now.count)
		return false;
	paths->emulator = paths->now.items[--paths->now.count];
	return true;
}

/* A run of instructions on one condition, or its opposite, is carried out or skipped together. */
static void settle_condition(struct paths *paths)
{
	struct emulator *emulator = &paths->emulator;
	uint8_t condition = paths->instruction.condition;

	if ((emulator->assumed | 1) != (condition | 1)) {
		emulator->assumed = condition ^ 1;
		queue(paths, &paths->now, emulator);
		emulator->assumed = condition;
	}
	if (emulator->assumed != condition)
		paths->instruction = (struct instruction){
			.size = paths->instruction.size, .flow = FLOW_NEXT, .condition = condition};
}

bool paths_next(struct paths *paths)
{
	struct emulator *emulator = &paths->emulator;
	bool has_machine = paths->running && run_current(paths);

	while (!has_machine || was_visited(paths, emulator)) {
		has_machine = take_queued(paths);
		if (!has_machine)
			return false;
	}
	paths->instruction = code_instruction(paths->code, emulator->address);
	paths->running = true;
	paths->code->failed |= !table_put_number(
		&paths->visited, emulator->address,
		table_get_number(&paths->visited, emulator->address) | BIT(emulator->assumed));
	if (paths->instruction.condition)
		settle_condition(paths);
	return !paths->code->failed && paths->visited.count <= PATHS_INSTRUCTION_LIMIT;
}

bool paths_next_within(struct paths *paths, uint64_t start, uint64_t end)
{
	while (paths_next(paths)) {
		if (paths->emulator.address >= start && paths->emulator.address < end)
			return true;
		paths_abandon(paths);
	}
	return false;
}

bool paths_arrived(const struct paths *paths, struct place place, struct emulator *emulator)
{
	uint64_t address = code_plain(paths->code, paths->emulator.address);

	if (place.exact && address == place.address)
		*emulator = paths->emulator;
	else if (!place.exact && paths->instruction.flow == FLOW_CALL &&
		 address + paths->instruction.size == place.address)
		*emulator = paths_emulator_after(paths);
	else
		return false;
	return true;
}

struct emulator paths_emulator_after(const struct paths *paths)
{
	struct emulator emulator = paths->emulator;

	emulator_run(&emulator, paths->code->machine, &paths->instruction);
	return emulator;
}

void paths_free(struct paths *paths)
{
	free(paths->now.items);
	free(paths->past_calls.items);
	table_free(&paths->visited);
}
