#include "unwind/arch/x86/retpoline.h"

#include "formats/machine/numbers.h"
#include "unwind/modules/rule_sources.h"
#include "unwind/walk/step.h"

#define PLT_TRAP "\x0f\xae\xe8\xeb\xf9\xcc" /* lfence; jmp back; int3, which only lld pads with */
#define RETPOLINE_SIZE 29		    /* in a PLT, from its trap to its `ret`, at most */
/* gcc's begins with a call over the trap, and goes on with `mov %reg, (%sp); ret`. */
#define CALL_AND_TRAP "\xe8\x07\0\0\0" SPECULATION_TRAP
#define CALL_AND_TRAP_SIZE (sizeof(CALL_AND_TRAP) - 1)
#define NEAR_JUMP 0xe9
#define NEAR_JUMP_SIZE 5
#define JUMP_REACH (16 * KIB) /* how far from a label its goto is looked for */

/*
 * The entries of a lazy PLT share their retpoline with the PLT's head, which has pushed two words
 * for the resolver. The retpoline's rule is for the entries, and finds no return address then.
 */
int step_out_of_lazy_retpoline(struct walk *walk)
{
	const struct frame_state before = walk->state;
	const struct machine *machine = before.machine;
	const struct place pc = {frame_state_pc(&before), true};
	const struct rule *rule;
	struct whereabouts where;
	struct code_window window;

	TRY(space_locate(walk->space, pc, &where, walk->error));
	if (!where.module || where.module->machine != machine ||
	    !code_window_at(&where.module->code, where.place.address - RETPOLINE_SIZE, &window) ||
	    !memmem(window.at, MIN(RETPOLINE_SIZE, (size_t)(window.end - window.at)), PLT_TRAP,
		    sizeof(PLT_TRAP) - 1))
		return 0;
	TRY(walk_find_rule(walk, pc, &rule));
	walk->state.registers.value[machine->sp] += 2 * (uint64_t)machine->word_size;

	int status = walk_step_by_rule(walk, rule, true);

	if (!status)
		walk->state = before;
	return status;
}

uint8_t retpoline_register(struct cursor bytes, bool is_64_bit)
{
	if (cursor_left(&bytes) < CALL_AND_TRAP_SIZE ||
	    memcmp(bytes.at, CALL_AND_TRAP, CALL_AND_TRAP_SIZE) != 0)
		return NO_REGISTER;
	bytes.at += CALL_AND_TRAP_SIZE;

	const uint8_t rex = is_64_bit ? cursor_u8(&bytes) : 0x48;
	const uint32_t exit = cursor_u32(&bytes);

	if ((rex & 0xfb) != 0x48 || !is_retpoline_exit(exit))
		return NO_REGISTER;
	return x86_encoded_register((uint8_t)(field(exit, 11, 3) + (rex & 4 ? 8 : 0)), is_64_bit);
}

/* A use of a retpoline, as it was on the way in. */
struct jump {
	struct module *module;
	uint64_t retpoline, label; /* in the module */
	struct symbol function;	   /* around the label */
	struct place target;	   /* the label, in the process */
	uint64_t sp;
	bool is_inlined;
};

/*
 * Whether the label's function has a jump to the retpoline, or has been left out of the file. The
 * zero bounds of an unknown function set no limit.
 */
static bool may_be_jumped_to(const struct jump *jump)
{
	const struct symbol *function = &jump->function;
	int64_t from = -(int64_t)MIN(jump->label - function->start, JUMP_REACH);
	int64_t to = (int64_t)MIN(function->end - jump->label, JUMP_REACH);
	struct code_window code;

	if (!code_window_at(&jump->module->code, jump->label, &code))
		return true;
	from = MAX(from, code.start - code.at);
	to = MIN(to, code.end - code.at);
	for (int64_t end = from + NEAR_JUMP_SIZE; end <= to; end++)
		if (code.at[end - NEAR_JUMP_SIZE] == NEAR_JUMP &&
		    load_u32(code.at + end - 4) ==
			    (uint32_t)(jump->retpoline - jump->label - (uint64_t)end))
			return true;
	return false;
}

/* Where no function is known, one that is near its label and not jumped to must be run into. */
static bool is_inlined(const struct jump *jump, const struct symbol *around_retpoline)
{
	if (around_retpoline->end)
		return around_retpoline->start != jump->retpoline;
	return !jump->function.end && jump->retpoline - jump->label + JUMP_REACH < 2 * JUMP_REACH &&
	       !may_be_jumped_to(jump);
}

/*
 * A call or a tail call leaves a return address on top, and the stack aligned above it. Some
 * programs align to a word only, so code that reads as a function outweighs the alignment.
 */
static int is_ready_for_entry(struct walk *walk, uint64_t sp, const struct rule *target_rule)
{
	const struct machine *machine = walk->state.machine;
	uint64_t top;

	if (target_rule->ends && (sp + machine->call_push) % machine->stack_alignment)
		return 0;
	return frame_state_read_word(&walk->state, sp, &top)
		       ? walk_is_return_address(walk, top, false)
		       : 1;
}

/* Only a goto leads past a function's entry, or to where there is a frame already. */
static int is_goto(struct walk *walk, const struct jump *jump, const struct rule *rule)
{
	const struct machine *machine = walk->state.machine;
	const struct symbol *function = &jump->function;

	if (!rule->ends && rule->cfa.kind == LOCATION_IS_REGISTER &&
	    (rule->cfa.source != machine->sp || rule->cfa.offset != machine->call_push))
		return 1;
	if (!function->end) {
		/* With no frame at the label, an inlined one's own rule is the better. */
		const int is_call = jump->is_inlined ? 1 : is_ready_for_entry(walk, jump->sp, rule);

		return is_call < 0 ? is_call : !is_call;
	}
	if (function->name)
		return function->start != jump->label || is_cold_part(function);
	/* One entry of the CFI may cover several functions, as in a PLT. */
	return function->start != jump->label && (jump->is_inlined || may_be_jumped_to(jump));
}

/*
 * One retpoline serves calls, tail calls and `goto *p`. After the last, the frame of the function
 * that jumped is on top of the stack, and only the register that holds the label tells.
 */
int follow_retpoline_of_goto(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const bool is_64_bit = machine->word_size == 8;
	const uint8_t starts[] = {0, CALL_AND_TRAP_SIZE, CALL_AND_TRAP_SIZE + 3 + is_64_bit};
	struct jump jump = {.target.exact = true};
	struct whereabouts where;
	struct symbol around_retpoline;
	uint8_t number = NO_REGISTER;

	TRY(space_locate(walk->space, (struct place){frame_state_pc(state), true}, &where,
			 walk->error));
	if (!where.module || where.module->machine != machine)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(starts) && number == NO_REGISTER; i++) {
		jump.retpoline = where.place.address - starts[i];
		jump.sp = frame_state_sp(state) + (i ? machine->word_size : 0);
		number = retpoline_register(elf_image_at(where.module->code.image, jump.retpoline),
					    is_64_bit);
	}
	if (number == NO_REGISTER || !frame_state_register(state, number, &jump.target.address))
		return 0;
	jump.module = where.module;
	TRY(space_locate(walk->space, jump.target, &where, walk->error));
	if (where.module != jump.module)
		return 0;
	jump.label = where.place.address;
	TRY(module_function_around(jump.module, jump.label, &jump.function, walk->error));
	TRY(module_function_around(jump.module, jump.retpoline, &around_retpoline, walk->error));
	jump.is_inlined = is_inlined(&jump, &around_retpoline);

	const struct frame_state before = *state;
	const struct rule *rule;

	TRY(walk_find_rule(walk, jump.target, &rule));

	int status = is_goto(walk, &jump, rule);

	if (status <= 0)
		return status;
	state->registers.value[machine->pc] = jump.target.address;
	state->registers.value[machine->sp] = jump.sp;
	walk->has_jumped = !jump.is_inlined;
	status = jump.is_inlined ? walk_step_by_rule(walk, rule, true) : 1;
	if (!status)
		*state = before;
	return status;
}
