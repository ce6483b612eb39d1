#include "unwind/rules/code/paths.h"

/* In bytes, from a range check to the jump that it guards. */
#define DISPATCH_LIMIT 40

/*
 * SP is aligned at every call and at the CFA. Running past a call that doesn't return, into
 * the next function, breaks that where calls push their return address.
 */
static bool is_aligned_with(const struct machine *machine, struct value call_sp, struct value sp,
			    int64_t extra)
{
	return call_sp.kind != VALUE_REGISTER || !value_is_relative(sp, call_sp.base) ||
	       ((int64_t)sp.offset + extra - call_sp.offset) % machine->stack_alignment == 0;
}

/* The cold part of a function has an entry of its own too, which starts with a frame. */
static bool starts_described(const struct code *code, uint64_t address)
{
	struct fde fde;
	struct row row;

	address = code_plain(code, address);
	return frame_table_find(code->eh_frame, address, &fde) && fde.start == address &&
	       cfi_row_at(code->eh_frame, &fde, address, &row) &&
	       row.cfa.source == code->machine->sp && row.cfa.offset == code->machine->call_push;
}

static bool starts_function(const struct code *code, uint64_t address)
{
	struct symbol symbol;

	return code_starts_symbol(code, address, &symbol) || starts_described(code, address);
}

/* Once the link register has been popped, a computed jump can only be a tail call. */
static bool has_popped_link(const struct emulator *emulator, const struct machine *machine)
{
	struct value link =
		machine->call_push ? (struct value){0} : emulator->registers[machine->link];
	struct value sp = emulator->registers[machine->sp];

	return link.kind == VALUE_LOADED && value_is_relative(sp, link.base) &&
	       link.offset < sp.offset;
}

/*
 * A jump to a function that has CFI is a tail call, and its code needn't be at hand. So is running
 * into one through padding, unless a call that may not return came before.
 */
static bool leaves(const struct paths *paths)
{
	const struct instruction *instruction = &paths->instruction;

	if (instruction->flow == FLOW_PADDING)
		return !paths->emulator.after_call &&
		       starts_described(paths->code, paths->emulator.address + instruction->size);
	if (instruction->flow == FLOW_COMPUTED)
		return !instruction->case_count &&
		       has_popped_link(&paths->emulator, paths->code->machine);
	return instruction->flow == FLOW_RETURN ||
	       (instruction->flow == FLOW_JUMP &&
		starts_described(paths->code, instruction->target));
}

/* A function that has put an address of its own frame in a callee-saved register isn't done. */
static bool leaves_frame_address(const struct emulator *emulator, const struct machine *machine)
{
	for (uint8_t i = 0; i < REGISTER_COUNT; i++)
		if ((machine->callee_saved & BIT(i)) &&
		    value_is_relative(emulator->registers[i], machine->sp))
			return true;
	return false;
}

static bool take_return(const struct paths *paths, enum certainty certainty, struct row *row)
{
	const struct machine *machine = paths->code->machine;
	struct emulator emulator = paths_emulator_after(paths);

	if (certainty != HOPEFUL &&
	    !is_aligned_with(machine, emulator.call_sp, emulator.registers[machine->sp],
			     machine->call_push))
		return false;
	if (emulator.after_call && leaves_frame_address(&emulator, machine))
		return false;
	return emulator_row_of_start(&emulator, machine, row);
}

bool read_to_return(struct code *code, struct place place, enum certainty certainty,
		    struct row *row)
{
	return read_to_return_if(code, place, 0, certainty, row);
}

bool read_to_return_if(struct code *code, struct place place, uint8_t condition,
		       enum certainty certainty, struct row *row)
{
	CLEANUP(paths_free) struct paths paths;
	const struct emulator *emulator = &paths.emulator;
	struct emulator start;

	emulator_start(&start, code_address(code, place));
	start.assumed = condition;
	if (!place.exact)
		emulator_run(&start, code->machine, &(struct instruction){.flow = FLOW_CALL});
	paths_start(&paths, code, &start);
	while (paths_next(&paths) && (certainty != CERTAIN || !emulator->after_call)) {
		const struct instruction *instruction = &paths.instruction;
		bool misaligned = certainty != HOPEFUL && instruction->flow == FLOW_CALL &&
				  !is_aligned_with(code->machine, emulator->call_sp,
						   emulator->registers[code->machine->sp], 0);

		if (misaligned || (emulator->after_call == emulator->address &&
				   starts_function(code, emulator->address))) {
			paths_abandon(&paths);
		} else if (leaves(&paths)) {
			if (take_return(&paths, certainty, row))
				return true;
			paths_abandon(&paths);
		}
	}
	return false;
}

/* Whether straight code leads from `start`, by `address`, to a computed jump at the same SP. */
static bool dispatches(struct code *code, uint64_t start, uint64_t address)
{
	const uint8_t sp = code->machine->sp;
	struct emulator emulator;
	bool passed = false;

	for (emulator_start(&emulator, start); emulator.address - start < DISPATCH_LIMIT;) {
		struct instruction instruction = code_instruction(code, emulator.address);

		passed |= emulator.address == address;
		if (instruction.flow != FLOW_NEXT)
			return passed && instruction.flow == FLOW_COMPUTED;
		emulator_run(&emulator, code->machine, &instruction);
		if (!value_is_relative(emulator.registers[sp], sp) || emulator.registers[sp].offset)
			break;
	}
	return false;
}

bool read_from_default_case(struct code *code, struct place place, struct row *row)
{
	for (uint64_t back = DISPATCH_LIMIT; place.exact && back; back--) {
		uint64_t at = place.address - back;
		struct instruction check = code_instruction(code, at);

		if (check.flow == FLOW_BRANCH && dispatches(code, at + check.size, place.address) &&
		    read_to_return(code, (struct place){check.target, true}, CHECKED, row))
			return true;
	}
	return false;
}
