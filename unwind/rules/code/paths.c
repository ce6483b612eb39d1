#include "unwind/rules/code/paths.h"

#define GLANCE_LIMIT 4

static void queue(struct paths *paths, struct machines *machines, const struct machine *machine)
{
	if (!table_get_number(&paths->visited, machine->address))
		paths->code->failed |= !vector_push(&machines->list, *machine);
}

void paths_start(struct paths *paths, struct code *code, const struct machine *start)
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

/* Returns whether the machine goes straight on to another instruction. */
static bool run_current(struct paths *paths)
{
	struct machine *machine = &paths->machine;
	const struct instruction *instruction = &paths->instruction;

	if (!machine_run(machine, paths->code->arch, instruction))
		return false;

	uint64_t next = machine->address;

	switch (instruction->flow) {
	case FLOW_CALL:
		if (may_return(paths->code, instruction->target, next))
			if (!instruction->never_returns)
				queue(paths, &paths->past_calls, machine);
		return false;
	case FLOW_BRANCH:
		machine->address = instruction->target;
		queue(paths, &paths->now, machine);
		machine->address = next;
		return true;
	case FLOW_JUMP:
		machine->address = instruction->target;
		return true;
	default:
		return instruction->flow == FLOW_NEXT || instruction->flow == FLOW_PADDING ||
		       instruction->flow == FLOW_SYSCALL;
	}
}

static bool take_queued(struct paths *paths)
{
	if (!paths->now.list.count) {
		struct machines empty = paths->now;

		paths->now = paths->past_calls;
		paths->past_calls = empty;
	}
	if (!paths->now.list.count)
		return false;
	paths->machine = paths->now.list.items[--paths->now.list.count];
	return true;
}

bool paths_next(struct paths *paths)
{
	bool has_machine = paths->running && run_current(paths);

	while (!has_machine || table_get_number(&paths->visited, paths->machine.address)) {
		has_machine = take_queued(paths);
		if (!has_machine)
			return false;
	}
	paths->instruction = code_instruction(paths->code, paths->machine.address);
	paths->running = true;
	paths->code->failed |= !table_put_number(&paths->visited, paths->machine.address, 1);
	return !paths->code->failed && paths->visited.count <= PATHS_INSTRUCTION_LIMIT;
}

struct machine paths_machine_after(const struct paths *paths)
{
	struct machine machine = paths->machine;

	machine_run(&machine, paths->code->arch, &paths->instruction);
	return machine;
}

void paths_free(struct paths *paths)
{
	free(paths->now.list.items);
	free(paths->past_calls.list.items);
	table_free(&paths->visited);
}
