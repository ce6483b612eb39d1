#include "unwind/rules/code/paths.h"

/* In bytes: from a function's start to any place in it, and between two steps of its prologue. */
#define FUNCTION_REACH (64 * KIB)
#define PROLOGUE_REACH 64
/* Of all trials together, which crafted code can make each run to the end. */
#define STEP_LIMIT (1 << 19)
#define STUB_LIMIT 256 /* instructions */

struct search {
	struct code *code;
	struct place place;
	uint64_t low, high; /* that the function lies within */
	unsigned steps;
};

/* What is known of the code that runs from some start. */
struct trial {
	struct emulator emulator; /* at the place */
	bool arrives, saves_link;
	bool switches;	/* it has a frame at a jump whose targets aren't known */
	uint64_t reach; /* the last address that it is seen to get to */
};

static bool lowers_sp(struct code *code, uint64_t address)
{
	const struct instruction instruction = code_instruction(code, address);

	return instruction_lowers(&instruction, code->machine->sp);
}

/* RISC-V may load the size of a large frame before anything else. */
static bool may_size_frame(struct code *code, uint64_t address)
{
	const struct instruction instruction = code_instruction(code, address);

	return !code->machine->thumb_bit && instruction.effect_count &&
	       instruction.effects->kind == EFFECT_CONSTANT && instruction.effects->amount < 0;
}

/* Past a call that doesn't return lies the next function, which saves a lost link register. */
static bool enters_next_function(const struct paths *paths)
{
	const struct emulator *emulator = &paths->emulator;
	uint64_t after_call = emulator->after_call;
	struct symbol symbol;

	return after_call && emulator->address - after_call <= 4 &&
	       (lowers_sp(paths->code, emulator->address) ||
		code_starts_symbol(paths->code, emulator->address, &symbol));
}

/* The register that still knows the frame once SP has moved by an amount that isn't known. */
static uint8_t frame_register(const struct code *code, const struct emulator *emulator)
{
	const struct machine *machine = code->machine;
	uint8_t number =
		emulator->address & machine->thumb_bit ? arch_of(machine)->thumb_fp : machine->fp;

	return !value_is_relative(emulator->registers[machine->sp], machine->sp) &&
			       value_is_relative(emulator->registers[number], machine->sp)
		       ? number
		       : 0;
}

static bool has_frame(const struct emulator *emulator, const struct machine *machine)
{
	struct value sp = emulator->registers[machine->sp];

	return !value_is_relative(sp, machine->sp) || sp.offset < 0;
}

static struct trial try_start(struct search *search, uint64_t start)
{
	const struct machine *machine = search->code->machine;
	CLEANUP(paths_free) struct paths paths;
	struct trial trial = {0};
	struct value frame = {0};
	uint8_t number = 0;

	paths_start_at_entry(&paths, search->code, start);
	while (paths_next_within(&paths, search->low, search->high) &&
	       ++search->steps < STEP_LIMIT) {
		if (enters_next_function(&paths)) {
			paths_abandon(&paths);
			continue;
		}
		trial.saves_link |= emulator_has_saved_link(&paths.emulator, machine);
		trial.arrives =
			trial.arrives || paths_arrived(&paths, search->place, &trial.emulator);
		if (!trial.arrives && paths.instruction.flow == FLOW_COMPUTED &&
		    !paths.instruction.case_count && has_frame(&paths.emulator, machine)) {
			trial.switches = true;
			trial.emulator = paths.emulator;
		}
		if (has_frame(&paths.emulator, machine))
			trial.reach = MAX(trial.reach, paths.emulator.address);
		if (!number && (number = frame_register(search->code, &paths.emulator)))
			frame = paths.emulator.registers[number];
	}

	struct value at_place = trial.emulator.registers[number];

	if (number && value_is_relative(at_place, machine->sp) && at_place.offset == frame.offset)
		trial.emulator.frame_register = number;
	return trial;
}

/* Whether code runs from one address to another without a call, and without raising SP. */
static bool leads_to(struct code *code, uint64_t from, uint64_t to)
{
	CLEANUP(paths_free) struct paths paths;

	paths_start_at_entry(&paths, code, from);
	while (paths_next_within(&paths, from, to + 1) && !paths.emulator.after_call)
		if (paths.emulator.address == to)
			return paths.emulator.registers[code->machine->sp].offset <= 0;
	return false;
}

/* Arguments may be pushed before the link register is, and more registers after it. */
static uint64_t first_step(const struct search *search, uint64_t start)
{
	struct code *code = search->code;

	for (uint64_t at = code_previous(code, start);
	     at >= search->low && at && start - at <= PROLOGUE_REACH; at = code_previous(code, at))
		if ((lowers_sp(code, at) || may_size_frame(code, at)) && leads_to(code, at, start))
			start = at;
	return start;
}

/* The bytes of a literal can be all zeroes, where nothing tells the size. */
static uint64_t step_back(const struct code *code, uint64_t address)
{
	return code_previous(code, address)
		       ?: address -
				  (code->machine->thumb_bit && !(address & code->machine->thumb_bit)
					   ? 4
					   : 2);
}

/* The cases of a switch all have the frame that its jump has. */
static bool is_in_function(const struct search *search, const struct trial *trial)
{
	return trial->arrives || (trial->switches && search->place.address <= trial->reach);
}

static bool search_backwards(struct search *search, struct emulator *emulator)
{
	const uint64_t place = code_address(search->code, search->place);
	bool has_leaf = false;

	for (uint64_t at = place; at >= search->low && at <= place && search->steps < STEP_LIMIT;
	     at = step_back(search->code, at)) {
		if (at == place ? !search->place.exact : !lowers_sp(search->code, at))
			continue;

		struct trial trial = try_start(search, at);

		if (at == place ? !trial.saves_link : !is_in_function(search, &trial))
			continue;

		uint64_t start = first_step(search, at);

		trial = start == at ? trial : try_start(search, start);
		if (!is_in_function(search, &trial))
			continue;
		if (trial.saves_link || trial.emulator.cloned) {
			*emulator = trial.emulator;
			return true;
		}
		if (!has_leaf)
			*emulator = trial.emulator;
		has_leaf = true;
	}
	return has_leaf;
}

bool read_from_prologue(struct code *code, struct place place, struct emulator *emulator)
{
	struct search search = {code, place, place.address - MIN(place.address, FUNCTION_REACH),
				add_saturating(place.address, FUNCTION_REACH), 0};
	struct symbol symbol;

	search.low = MAX(search.low, exidx_entry_start(code->image, place_instruction(place)));
	if (symtab_find(code->symtab, place_instruction(place), &symbol) &&
	    !is_cold_part(&symbol)) {
		struct search named = {code, place, symbol.start, symbol.end, 0};
		struct trial trial =
			try_start(&named, code_address(code, (struct place){symbol.start, true}));

		*emulator = trial.emulator;
		if (trial.arrives || trial.switches)
			return true;
		search.low = MAX(search.low, symbol.start);
	}
	return search_backwards(&search, emulator);
}

static bool uses_frame(const struct instruction *instruction, const struct machine *machine)
{
	for (uint8_t i = 0; i < instruction->effect_count; i++)
		if (instruction->effects[i].kind != EFFECT_CONSTANT &&
		    ((machine->callee_saved | BIT(machine->sp)) &
		     BIT(instruction->effects[i].base)))
			return true;
	return false;
}

bool is_in_stub(struct code *code, struct place place)
{
	const struct machine *machine = code->machine;
	CLEANUP(paths_free) struct paths paths;

	paths_start_at_entry(&paths, code, code_address(code, place));
	while (paths_next(&paths)) {
		const struct emulator after = paths_emulator_after(&paths);
		enum flow flow = paths.instruction.flow;

		if (flow == FLOW_CALL || uses_frame(&paths.instruction, machine) ||
		    !paths.instruction.size || paths.visited.count > STUB_LIMIT)
			return false;
		for (uint64_t rest = machine->callee_saved | BIT(machine->sp) | BIT(machine->link);
		     rest; rest &= rest - 1) {
			struct value value = after.registers[__builtin_ctzll(rest)];

			if (!value_is_relative(value, (uint8_t)__builtin_ctzll(rest)) ||
			    value.offset)
				return false;
		}
	}
	return place.exact;
}
