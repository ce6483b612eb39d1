#include "unwind/rules/code/code_rules.h"

#include "unwind/rules/code/paths.h"

#define PART_LIMIT 8
#define LEAD_INSTRUCTION_LIMIT 2000

struct part {
	uint64_t start, end;
	uint64_t unsearched; /* for cases of a switch */
};

struct survey {
	struct part parts[PART_LIMIT]; /* compilers move unlikely code out of line */
	size_t part_count;
	struct paths paths;
	struct place place;
	uint8_t base;
	struct table depths; /* address -> SP there, once the frame pointer is set; never 0 */
	struct emulator at_switch;
	bool has_switch, varies;
	int32_t size;
};

static void survey_free(struct survey *survey)
{
	paths_free(&survey->paths);
	table_free(&survey->depths);
}

static bool has_frame(const struct survey *survey, const struct emulator *emulator)
{
	return value_is_relative(emulator->registers[survey->base],
				 survey->paths.code->machine->sp);
}

static int64_t frame_size(const struct survey *survey, const struct emulator *emulator)
{
	return (int64_t)emulator->registers[survey->base].offset -
	       emulator->registers[survey->paths.code->machine->sp].offset;
}

static bool holds(struct part part, uint64_t address)
{
	return address >= part.start && address < part.end;
}

static bool is_within(const struct survey *survey, uint64_t address)
{
	for (size_t i = 0; i < survey->part_count; i++)
		if (holds(survey->parts[i], address))
			return true;
	return false;
}

/* An empty one if the bounds aren't known. */
static struct part part_at(const struct code *code, uint64_t address)
{
	struct symbol symbol;
	struct fde fde;

	address = code_plain(code, address);
	if (frame_table_find(code->eh_frame, address, &fde))
		return (struct part){.start = fde.start, .end = fde.end};
	if (symtab_find(code->symtab, address, &symbol))
		return (struct part){.start = symbol.start, .end = symbol.end};
	return (struct part){0};
}

static void add_part(struct survey *survey, struct part part)
{
	survey->varies |= part.start >= part.end || survey->part_count == PART_LIMIT;
	if (survey->varies)
		return;
	part.unsearched = code_address(survey->paths.code, (struct place){part.start, true});
	survey->parts[survey->part_count++] = part;
}

/* Each instruction is run once, so a loop that lowers SP shows only where it leads back. */
static void note_way_to(struct survey *survey, uint64_t address, const struct emulator *emulator)
{
	const uint64_t depth = (uint64_t)frame_size(survey, emulator) << 1 | 1,
		       known = table_get_number(&survey->depths, address);

	survey->varies |= known && known != depth;
	survey->paths.code->failed |= !table_put_number(&survey->depths, address, depth);
}

static void visit(struct survey *survey)
{
	struct paths *paths = &survey->paths;
	const uint8_t sp = paths->code->machine->sp;
	const enum flow flow = paths->instruction.flow;
	struct emulator there;

	/* To align SP before the frame is built changes nothing within the frame. */
	if (!value_is_relative(paths->emulator.registers[sp], sp))
		emulator_start(&paths->emulator, paths->emulator.address);
	if (paths_arrived(paths, survey->place, &there) && has_frame(survey, &there))
		survey->size = (int32_t)MAX(MIN(frame_size(survey, &there), INT32_MAX), -1);
	there = paths_emulator_after(paths);
	if (!has_frame(survey, &there))
		return;
	survey->varies |= !value_is_relative(there.registers[sp], sp);
	if (flow == FLOW_BRANCH || flow == FLOW_JUMP) {
		note_way_to(survey, paths->instruction.target, &there);
		if (!is_within(survey, paths->instruction.target))
			add_part(survey, part_at(paths->code, paths->instruction.target));
	}
	if (flow == FLOW_BRANCH || flow == FLOW_NEXT)
		note_way_to(survey, there.address, &there);
	if (flow == FLOW_COMPUTED && !survey->has_switch) {
		survey->at_switch = there;
		survey->has_switch = true;
	}
}

/* Code that no path has led to is taken for a case of the switch. False if none is left. */
static bool start_case(struct survey *survey, uint64_t *at, uint64_t end)
{
	struct paths *paths = &survey->paths;

	while (survey->has_switch && *at < end) {
		const struct instruction instruction = code_instruction(paths->code, *at);

		survey->at_switch.address = *at;
		*at = instruction.size ? *at + instruction.size : end;
		if (instruction.flow != FLOW_PADDING &&
		    !table_get_number(&paths->visited, survey->at_switch.address)) {
			paths->code->failed |= !vector_push(&paths->now, survey->at_switch);
			return !paths->code->failed;
		}
	}
	return false;
}

static bool start_any_case(struct survey *survey)
{
	for (struct part *part = survey->parts; part < survey->parts + survey->part_count; part++)
		if (start_case(survey, &part->unsearched, part->end))
			return true;
	return false;
}

static int32_t survey_function(struct code *code, struct part first, struct place place,
			       uint8_t base)
{
	CLEANUP(survey_free) struct survey survey = {.place = place, .base = base, .size = -1};
	struct paths *paths = &survey.paths;

	paths_start_at_entry(paths, code, code_address(code, (struct place){first.start, true}));
	add_part(&survey, first);
	do {
		while (!survey.varies && paths_next(paths)) {
			if (is_within(&survey, paths->emulator.address))
				visit(&survey);
			else
				paths_abandon(paths);
		}
		paths_abandon(paths);
		survey.varies |= paths->visited.count > PATHS_INSTRUCTION_LIMIT;
	} while (!survey.varies && start_any_case(&survey));
	return survey.varies ? -1 : survey.size;
}

/* A cold part gives its function away by jumping into the middle of it. */
static struct part find_owner(struct code *code, struct part cold)
{
	for (uint64_t at = code_address(code, (struct place){cold.start, true}); holds(cold, at);) {
		const struct instruction instruction = code_instruction(code, at);

		if ((instruction.flow == FLOW_BRANCH || instruction.flow == FLOW_JUMP) &&
		    !holds(cold, instruction.target)) {
			const struct part owner = part_at(code, instruction.target);

			if (owner.start && owner.start != code_plain(code, instruction.target))
				return owner;
		}
		at = instruction.size ? at + instruction.size : cold.end;
	}
	return (struct part){0};
}

int32_t read_frame_size(struct code *code, uint64_t start, uint64_t end, struct place place,
			uint8_t base)
{
	uint64_t known = table_get_number(&code->frame_sizes, place_key(place));

	if (!known) {
		const struct part part = {.start = start, .end = end};
		int32_t size = survey_function(code, part, place, base);

		if (size < 0)
			size = survey_function(code, find_owner(code, part), place, base);
		known = (uint64_t)((int64_t)size + 2);
		code->failed |= !code->failed &&
				!table_put_number(&code->frame_sizes, place_key(place), known);
	}
	return (int32_t)(known - 2);
}

/* One that is never seen to return may be a thunk, and leaves no stale frame anyway. */
static bool may_lead_to(struct code *code, uint64_t callee, struct part part)
{
	CLEANUP(paths_free) struct paths paths;
	bool returns = false;

	paths_start_at_entry(&paths, code, callee);
	while (paths_next(&paths)) {
		if (holds(part, paths.emulator.address) || !paths.instruction.size ||
		    paths.instruction.flow == FLOW_COMPUTED ||
		    paths.visited.count > LEAD_INSTRUCTION_LIMIT)
			return true;
		returns |= paths.instruction.flow == FLOW_RETURN;
	}
	return !returns;
}

bool call_may_lead_to(struct code *code, uint64_t return_address, uint64_t start, uint64_t end)
{
	const uint64_t key = hash_mix(hash_mix(0, return_address), start);
	uint64_t known = table_get_number(&code->leads, key);

	if (!known) {
		const size_t size = code->machine->call_push ? 5 : 4;
		const struct instruction call = code_instruction(
			code, code_address(code, (struct place){return_address, false}) - size);

		known = 1 +
			(call.flow != FLOW_CALL || call.size != size || !call.target ||
			 may_lead_to(code, call.target, (struct part){.start = start, .end = end}));
		code->failed |= !code->failed && !table_put_number(&code->leads, key, known);
	}
	return known - 1;
}
