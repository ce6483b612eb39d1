#include "unwind/rules/code/paths.h"

#define GLANCE_LIMIT 4

static void queue(struct paths *paths, struct emulators *emulators, const struct emulator *emulator)
{
	if (!table_get_number(&paths->visited, emulator->address))
		paths->code->failed |= !vector_push(&emulators->list, *emulator);
}

void paths_start(struct paths *paths, struct code *code, const struct emulator *start)
{
	*paths = (struct paths){.code = code};
	queue(paths, &paths->now, start);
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

/* A call that is followed by its own callee is the last instruction of its function. */
static bool may_return(struct code *code, uint64_t callee, uint64_t return_address)
{
	return !callee ||
	       (skip_padding(code, return_address) != callee && !traps_at_once(code, callee));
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
		if (may_return(paths->code, instruction->target, next))
			if (!instruction->never_returns)
				queue(paths, &paths->past_calls, emulator);
		return false;
	case FLOW_BRANCH:
		emulator->address = instruction->target;
		queue(paths, &paths->now, emulator);
		emulator->address = next;
		return true;
	case FLOW_JUMP:
		emulator->address = instruction->target;
		return true;
	default:
		return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_PADDING ||
		       instruction->flow == FLOW_SYSCALL;
	}
}

static bool take_queued(struct paths *paths)
{
	if (!paths->now.list.count) {
		struct emulators empty = paths->now;

		paths->now = paths->past_calls;
		paths->past_calls = empty;
	}
	if (!paths->now.list.count)
		return false;
	paths->emulator = paths->now.list.items[--paths->now.list.count];
	return true;
}

bool paths_next(struct paths *paths)
{
	bool has_machine = paths->running && run_current(paths);

	while (!has_machine || table_get_number(&paths->visited, paths->emulator.address)) {
		has_machine = take_queued(paths);
		if (!has_machine)
			return false;
	}
	paths->instruction = code_instruction(paths->code, paths->emulator.address);
	paths->running = true;
	paths->code->failed |= !table_put_number(&paths->visited, paths->emulator.address, 1);
	return !paths->code->failed && paths->visited.count <= PATHS_INSTRUCTION_LIMIT;
}

struct emulator paths_emulator_after(const struct paths *paths)
{
	struct emulator emulator = paths->emulator;

	emulator_run(&emulator, paths->code->machine, &paths->instruction);
	return emulator;
}

void paths_free(struct paths *paths)
{
	free(paths->now.list.items);
	free(paths->past_calls.list.items);
	table_free(&paths->visited);
}
