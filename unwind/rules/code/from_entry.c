#include "unwind/rules/code/from_entry.h"

/* How far back a function's start is looked for. */
#define GUESS_DISTANCE (16 * KIB)
#define GUESS_RETRY_LIMIT 64
/* Of all trials together, which crafted code can make each run to the end. */
#define GUESS_STEP_LIMIT (1 << 20)
/* Start-up code is short; this keeps it from running on into the program. */
#define START_INSTRUCTION_LIMIT 64

static void start_at_entry(struct paths *paths, struct code *code, uint64_t entry)
{
	struct machine start;

	machine_start_at_entry(&start, code->arch, entry);
	paths_start(paths, code, &start);
}

static bool arrived(const struct paths *paths, struct place place, struct machine *machine)
{
	if (place.exact && paths->machine.address == place.address)
		*machine = paths->machine;
	else if (!place.exact && paths->instruction.flow == FLOW_CALL &&
		 paths->machine.address + paths->instruction.size == place.address)
		*machine = paths_machine_after(paths);
	else
		return false;
	return true;
}

/* Moves to the next instruction within [start, end). */
static bool next_within(struct paths *paths, uint64_t start, uint64_t end)
{
	while (paths_next(paths)) {
		if (paths->machine.address >= start && paths->machine.address < end)
			return true;
		paths_abandon(paths);
	}
	return false;
}

bool read_from_entry(struct code *code, uint64_t start, uint64_t end, struct place place,
		     struct machine *machine)
{
	CLEANUP(paths_free) struct paths paths;

	start_at_entry(&paths, code, start);
	while (next_within(&paths, start, end))
		if (arrived(&paths, place, machine))
			return true;
	return false;
}

/* SP's distance below its value on entry, or `otherwise` if that isn't known. */
static int64_t depth(const struct machine *machine, const struct arch *arch, int64_t otherwise)
{
	struct value sp = machine->registers[arch->sp];

	return value_is_relative(sp, arch->sp) ? -(int64_t)sp.offset : otherwise;
}

bool read_to_switch(struct code *code, uint64_t start, uint64_t end, struct machine *machine)
{
	CLEANUP(paths_free) struct paths paths;

	start_at_entry(&paths, code, start);
	while (next_within(&paths, start, end)) {
		if (paths.instruction.flow == FLOW_COMPUTED &&
		    depth(&paths.machine, code->arch, 1) > 0) {
			*machine = paths.machine;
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
	const struct arch *arch = paths->code->arch;
	const struct instruction *instruction = &paths->instruction;
	struct machine after;
	struct row row;

	for (uint8_t i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind == EFFECT_STORE &&
		    instruction->effects[i].data == arch->link &&
		    instruction->effects[i].base == arch->sp && paths->machine.after_call &&
		    paths->machine.registers[arch->link].kind == VALUE_UNKNOWN)
			return true;
	if (instruction->flow != FLOW_RETURN && instruction->flow != FLOW_CALL)
		return depth(&paths->machine, arch, 0) < 0;
	after = paths_machine_after(paths);
	if (instruction->flow == FLOW_RETURN)
		return depth(&after, arch, 0) != 0;
	return arch->link == NO_REGISTER ? depth(&after, arch, 8) % 16 != 8
					 : !machine_row_of_here(&after, arch, &row);
}

static enum trial try_entry(struct guess *guess, uint64_t entry, struct machine *machine)
{
	CLEANUP(paths_free) struct paths paths;
	struct code *code = guess->code;
	enum trial outcome = TRIAL_ELSEWHERE;
	bool proven = false, switches = false;

	start_at_entry(&paths, code, entry);
	while (next_within(&paths, entry, guess->high)) {
		uint64_t after_call = paths.machine.after_call;

		if (++guess->steps > GUESS_STEP_LIMIT)
			return TRIAL_IMPOSSIBLE;
		if (after_call == paths.machine.address &&
		    table_get_number(&guess->dead_ends, after_call)) {
			paths_abandon(&paths);
			table_remove(&paths.visited, after_call);
		} else if (!paths.machine.cloned && is_impossible(&paths)) {
			if (!after_call || ++guess->retries > GUESS_RETRY_LIMIT)
				return TRIAL_IMPOSSIBLE;
			code->failed |= !table_put_number(&guess->dead_ends, after_call, 1);
			return TRIAL_AGAIN;
		} else if (arrived(&paths, guess->place, machine)) {
			outcome = TRIAL_ARRIVED;
		}
		proven |= paths.instruction.flow == FLOW_RETURN ||
			  paths.instruction.flow == FLOW_CALL;
		switches |= paths.instruction.flow == FLOW_COMPUTED &&
			    depth(&paths.machine, code->arch, 1) > 0;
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

static bool try_entries(struct guess *guess, struct machine *machine)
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
			outcome = try_entry(guess, at, machine);
		if (outcome == TRIAL_ARRIVED)
			return true;
		if (instruction.flow != FLOW_PADDING)
			may_start = !falls_through(instruction.flow);
		at += MAX(instruction.size, 1);
	}
	return false;
}

bool read_from_guessed_entry(struct code *code, struct place place, struct machine *machine)
{
	struct guess guess = {.code = code, .place = place};

	bound_guess(&guess);

	bool found = try_entries(&guess, machine);

	table_free(&guess.dead_ends);
	table_free(&guess.claimed);
	return found;
}

/* ld.so goes on after its first call, under another name; anywhere else a name starts a function.
 */
static bool is_other_function(const struct code *code, uint64_t address)
{
	struct symbol symbol;
	struct fde fde;

	return frame_table_find(code->eh_frame, address, &fde) ||
	       (symtab_find(code->symtab, address, &symbol) && symbol.start == address &&
		strcmp(symbol.name, "_dl_start_user") != 0);
}

bool is_reached_from_start(struct code *code, struct place place)
{
	CLEANUP(paths_free) struct paths paths;
	struct machine machine;
	uint64_t callee = 0;
	bool reached = false;

	start_at_entry(&paths, code, code->image->header.e_entry);
	while (paths_next(&paths) && paths.visited.count < START_INSTRUCTION_LIMIT) {
		uint64_t address = paths.machine.address;

		if (paths.machine.after_call &&
		    (address == callee || is_other_function(code, address))) {
			paths_abandon(&paths);
			continue;
		}
		/* Old linkers give libraries an entry point that is just their first function. */
		if (paths.instruction.flow == FLOW_RETURN && !paths.machine.after_call &&
		    depth(&paths.machine, code->arch, 1) == 0)
			return false;
		if (paths.instruction.flow == FLOW_CALL)
			callee = paths.instruction.target;
		reached |= arrived(&paths, place, &machine);
	}
	return reached;
}
