#include "unwind/rules/code/frame_size.h"

#include "unwind/rules/code/paths.h"

struct survey {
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
	if (flow == FLOW_BRANCH || flow == FLOW_JUMP)
		note_way_to(survey, paths->instruction.target, &there);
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
			paths->code->failed |= !vector_push(&paths->now.list, survey->at_switch);
			return !paths->code->failed;
		}
	}
	return false;
}

static int32_t survey_function(struct code *code, uint64_t start, uint64_t end, struct place place,
			       uint8_t base)
{
	CLEANUP(survey_free) struct survey survey = {.place = place, .base = base, .size = -1};
	uint64_t at = code_address(code, (struct place){start, true});

	paths_start_at_entry(&survey.paths, code, at);
	do {
		while (!survey.varies && paths_next_within(&survey.paths, start, end))
			visit(&survey);
		paths_abandon(&survey.paths);
		survey.varies |= survey.paths.visited.count > PATHS_INSTRUCTION_LIMIT;
	} while (!survey.varies && start_case(&survey, &at, end));
	return survey.varies ? -1 : survey.size;
}

int32_t read_frame_size(struct code *code, uint64_t start, uint64_t end, struct place place,
			uint8_t base)
{
	uint64_t known = table_get_number(&code->frame_sizes, place_key(place));

	if (!known) {
		known = (uint64_t)((int64_t)survey_function(code, start, end, place, base) + 2);
		code->failed |= !code->failed &&
				!table_put_number(&code->frame_sizes, place_key(place), known);
	}
	return (int32_t)(known - 2);
}
