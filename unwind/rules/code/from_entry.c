#include "unwind/rules/code/paths.h"

/* How far back a function's start is looked for. */
#define GUESS_DISTANCE (16 * KIB)
#define GUESS_RETRY_LIMIT 64
/* Of all trials together, which crafted code can make each run to the end. */
#define GUESS_STEP_LIMIT (1 << 20)
/* Start-up code is short; this keeps it from running on into the program. */
#define START_INSTRUCTION_LIMIT 64

bool read_from_entry(struct code *code, uint64_t start, uint64_t end, struct place place,
		     struct emulator *emulator)
{
	CLEANUP(paths_free) struct paths paths;

	paths_start_at_entry(&paths, code, code_address(code, (struct place){start, true}));
	while (paths_next_within(&paths, start, end))
		if (paths_arrived(&paths, place, emulator))
			return true;
	return false;
}

/* SP's distance below its value on entry, or `otherwise` if that isn't known. */
static int64_t depth(const struct emulator *emulator, const struct machine *machine,
		     int64_t otherwise)
{
	struct value sp = emulator->registers[machine->sp];

	return value_is_relative(sp, machine->sp) ? -(int64_t)sp.offset : otherwise;
}

bool read_to_switch(struct code *code, uint64_t start, uint64_t end, struct emulator *emulator)
{
	CLEANUP(paths_free) struct paths paths;

	paths_start_at_entry(&paths, code, start);
	while (paths_next_within(&paths, start, end)) {
		if (paths.instruction.flow == FLOW_COMPUTED &&
		    depth(&paths.emulator, code->machine, 1) > 0) {
			*emulator = paths.emulator;
			return true;
		}
	}
	return false;
}

struct guess {
	struct code *code;
	struct place place;
	uint64_t low, high;	/* the stretch without CFI around the place */
	struct table dead_ends; /* the return addresses of calls that don't return */
	struct table claimed;	/* instructions of the functions tried so far */
	unsigned retries, steps;
	bool in_switch; /* the last function tried has cases that no path leads to */
};

enum trial {
	TRIAL_ELSEWHERE,
	TRIAL_ARRIVED,
	TRIAL_IMPOSSIBLE,
	TRIAL_AGAIN
};

/* Whether a function that started where this path did could not be doing this. */
static bool is_impossible(const struct paths *paths)
{
	const struct machine *machine = paths->code->machine;
	const struct instruction *instruction = &paths->instruction;
	struct emulator after;
	struct row row;

	for (uint8_t i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind == EFFECT_STORE &&
		    instruction->effects[i].data == machine->link &&
		    instruction->effects[i].base == machine->sp && paths->emulator.after_call &&
		    paths->emulator.registers[machine->link].kind == VALUE_UNKNOWN)
			return true;
	if (instruction->flow != FLOW_RETURN && instruction->flow != FLOW_CALL)
		return depth(&paths->emulator, machine, 0) < 0;
	after = paths_emulator_after(paths);
	if (instruction->flow == FLOW_RETURN)
		return depth(&after, machine, 0) != 0;

	const int64_t aligned = machine->stack_alignment - machine->call_push;

	return machine->call_push
		       ? depth(&after, machine, aligned) % machine->stack_alignment != aligned
		       : !emulator_row_of_here(&after, machine, &row);
}

static enum trial try_entry(struct guess *guess, uint64_t entry, struct emulator *emulator)
{
	CLEANUP(paths_free) struct paths paths;
	struct code *code = guess->code;
	enum trial outcome = TRIAL_ELSEWHERE;
	bool proven = false, switches = false;

	paths_start_at_entry(&paths, code, entry);
	while (paths_next_within(&paths, entry, guess->high)) {
		uint64_t after_call = paths.emulator.after_call;

		if (++guess->steps > GUESS_STEP_LIMIT)
			return TRIAL_IMPOSSIBLE;
		if (after_call == paths.emulator.address &&
		    table_get_number(&guess->dead_ends, after_call)) {
			paths_abandon(&paths);
			table_remove(&paths.visited, after_call);
		} else if (!paths.emulator.cloned && is_impossible(&paths)) {
			if (!after_call || ++guess->retries > GUESS_RETRY_LIMIT)
				return TRIAL_IMPOSSIBLE;
			code->failed |= !table_put_number(&guess->dead_ends, after_call, 1);
			return TRIAL_AGAIN;
		} else if (paths_arrived(&paths, guess->place, emulator)) {
			outcome = TRIAL_ARRIVED;
		}
		proven |= paths.instruction.flow == FLOW_RETURN ||
			  paths.instruction.flow == FLOW_CALL;
		switches |= paths.instruction.flow == FLOW_COMPUTED &&
			    depth(&paths.emulator, code->machine, 1) > 0;
	}
	/* A case that neither calls nor returns looks like a function with no frame. */
	if (guess->in_switch && !proven)
		return TRIAL_ELSEWHERE;
	guess->in_switch = switches;
	table_for_each (slot, &paths.visited)
		code->failed |= !table_put_number(&guess->claimed, slot->key, 1);
	return outcome;
}

static void bound_guess(struct guess *guess)
{
	const struct code *code = guess->code;
	uint64_t address = place_instruction(guess->place);
	size_t rank = frame_table_rank(code->eh_frame, address);
	struct fde fde;

	guess->low = (address - MIN(address, GUESS_DISTANCE)) & ~UINT64_C(15);
	guess->high = address + GUESS_DISTANCE;
	if (rank && frame_table_entry(code->eh_frame, rank - 1, &fde))
		guess->low = MAX(guess->low, fde.end);
	if (rank < code->eh_frame->count && frame_table_entry(code->eh_frame, rank, &fde))
		guess->high = MIN(guess->high, fde.start);
	vector_for_each (segment, &code->image->segments)
		if (segment->p_type == PT_LOAD && segment->p_vaddr <= address)
			guess->low = MAX(guess->low, segment->p_vaddr);
	vector_for_each (section, &code->image->sections)
		if ((section->header.sh_flags & SHF_EXECINSTR) &&
		    section->header.sh_addr <= address)
			guess->low = MAX(guess->low, section->header.sh_addr);
}

static bool falls_through(enum flow flow)
{
	return flow == FLOW_NEXT || flow == FLOW_BRANCH;
}

static bool try_entries(struct guess *guess, struct emulator *emulator)
{
	struct code *code = guess->code;
	bool may_start = true;

	/* The first test ends the loop at the top of the address space. */
	for (uint64_t at = guess->low; at >= guess->low && at <= place_instruction(guess->place) &&
				       guess->steps <= GUESS_STEP_LIMIT && !code->failed;) {
		struct instruction instruction = code_instruction(code, at);
		enum trial outcome = may_start && instruction.flow != FLOW_STOP &&
						     instruction.flow != FLOW_PADDING &&
						     !table_get_number(&guess->claimed, at)
					     ? TRIAL_AGAIN
					     : TRIAL_ELSEWHERE;

		for (guess->retries = 0; outcome == TRIAL_AGAIN && !code->failed;)
			outcome = try_entry(guess, at, emulator);
		if (outcome == TRIAL_ARRIVED)
			return true;
		if (instruction.flow != FLOW_PADDING)
			may_start = !falls_through(instruction.flow);
		at += MAX(instruction.size, 1);
	}
	return false;
}

bool read_from_guessed_entry(struct code *code, struct place place, struct emulator *emulator)
{
	struct guess guess = {.code = code, .place = place};

	bound_guess(&guess);

	bool found = try_entries(&guess, emulator);

	table_free(&guess.dead_ends);
	table_free(&guess.claimed);
	return found;
}

/* ld.so goes on after its first call under another name; any other name starts a function. */
static bool is_other_function(const struct code *code, uint64_t address)
{
	struct symbol symbol;
	struct fde fde;

	return frame_table_find(code->eh_frame, code_plain(code, address), &fde) ||
	       (code_starts_symbol(code, address, &symbol) &&
		strcmp(symbol.name, "_dl_start_user") != 0);
}

bool is_reached_from_start(struct code *code, struct place place)
{
	CLEANUP(paths_free) struct paths paths;
	struct emulator emulator;
	uint64_t callee = 0;
	bool reached = false;

	paths_start_at_entry(&paths, code, code->image->header.e_entry);
	while (paths_next(&paths) && paths.visited.count < START_INSTRUCTION_LIMIT) {
		uint64_t address = paths.emulator.address;

		if (paths.emulator.after_call &&
		    (address == callee || is_other_function(code, address))) {
			paths_abandon(&paths);
			continue;
		}
		/* Old linkers give libraries an entry point that is just their first function. */
		if (paths.instruction.flow == FLOW_RETURN && !paths.emulator.after_call &&
		    depth(&paths.emulator, code->machine, 1) == 0)
			return false;
		if (paths.instruction.flow == FLOW_CALL)
			callee = paths.instruction.target;
		reached |= paths_arrived(&paths, place, &emulator);
	}
	return reached;
}
