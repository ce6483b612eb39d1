#include "unwind/walk/generated.h"

#include "unwind/modules/rule_sources.h"
#include "unwind/rules/code/code_rules.h"

#define CODE_WORDS 64
#define SPILL_LIMIT 1024
#define NEAR_CALL 0xe8
#define NEAR_CALL_SIZE 5

static int ask_runtimes(struct walk *walk, struct place pc, const struct rule **rule)
{
	const struct walked walked = {.space = walk->space, .sample = walk->sample};

	vector_for_each (each, &walk->space->owner->runtimes.generators)
		if (!*rule)
			TRY(each->hooks->find_rule(each->state, &walked, pc, rule, walk->error));
	return 0;
}

/* Word by word, so that packing keeps them. */
static int step_by_instructions(struct walk *walk, struct place pc)
{
	struct frame_state state = walk->state;
	uint64_t words[CODE_WORDS], start = pc.address & -UINT64_C(8), count = 0, word;
	struct row row;

	while (count < CODE_WORDS && memory_peek(&state.memory, start + 8 * count, &word) &&
	       frame_state_read(&state, start + 8 * count, 8, &words[count]))
		count++;

	int found = count ? loose_code_find_row(state.machine,
						(struct unspool_span){start, 8 * count, words}, pc,
						&row, walk->error)
			  : 0;

	return found <= 0 ? found : walk_step_by_row(walk, &row, UNSPOOL_METHOD_CODE, pc.exact);
}

int generated_step(struct walk *walk, bool exact, enum unspool_method *method)
{
	const struct place pc = {frame_state_pc(&walk->state), exact};
	const struct rule *rule = NULL;

	if (!space_is_generated(walk->space, place_instruction(pc)))
		return 0;
	TRY(ask_runtimes(walk, pc, &rule));
	*method = rule ? rule->method : UNSPOOL_METHOD_CODE;
	return (rule ? walk_step_by_rule(walk, rule, exact) : step_by_instructions(walk, pc))
		       ?: walk_stop(walk, walk->state.failure == UNSPOOL_STOP_STACK_CUT
						  ? UNSPOOL_STOP_STACK_CUT
						  : UNSPOOL_STOP_NO_RULE);
}

/* Sets *rule to that of the interpreter, if the address follows a call into one. */
static int find_called_interpreter(struct walk *walk, uint64_t address, const struct rule **rule)
{
	struct whereabouts where;
	struct fde fde;

	TRY(space_locate(walk->space, (struct place){address, false}, &where, walk->error));
	if (!where.module || where.module->machine != walk->state.machine)
		return 0;

	struct cursor call = elf_image_at(&where.module->files.binary.image,
					  where.place.address - NEAR_CALL_SIZE);

	if (cursor_u8(&call) != NEAR_CALL)
		return 0;
	address = where.place.address + (uint64_t)(int32_t)cursor_u32(&call);
	return frame_table_find(&where.module->cfi.eh_frame, address, &fde) &&
			       fde_is_one_frame(&fde)
		       ? module_rule(where.module, (struct place){address + 1, false}, rule,
				     walk->error)
		       : 0;
}

/* The code's own slots lie below that frame, and only a search can tell how many there are. */
int generated_step_in_borrowed_frame(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const struct frame_state before = *state;
	const uint64_t sp = frame_state_sp(state), word_size = machine->word_size;
	const struct rule *rule = NULL;
	uint64_t end = sp, word;

	if (!machine->call_push || !space_is_generated(walk->space, frame_state_pc(state)))
		return 0;
	for (; !rule && end < sp + SPILL_LIMIT && memory_peek(&state->memory, end, &word);
	     end += word_size)
		TRY(find_called_interpreter(walk, word, &rule));
	if (!rule || rule->ends || rule->cfa.source != machine->sp ||
	    (uint64_t)rule->cfa.offset > end - sp)
		return 0;
	for (uint64_t at = sp; at < end; at += word_size)
		frame_state_read_word(state, at, &word);
	state->registers.value[machine->sp] = end - (uint64_t)rule->cfa.offset;

	int status = walk_step_by_rule(walk, rule, false);

	if (!status)
		*state = before;
	return status;
}
