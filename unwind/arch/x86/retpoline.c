#include "unwind/arch/x86/retpoline.h"

#include "formats/machine/numbers.h"
#include "unwind/modules/rule_sources.h"
#include "unwind/walk/step.h"

#define PLT_TRAP "\x0f\xae\xe8\xeb\xf9\xcc" /* lfence; jmp back; int3, which only lld pads with */
#define RETPOLINE_SIZE 29		    /* in a PLT, from its trap to its `ret`, at most */
/* gcc's begins with a call over the trap, and goes on with `mov %reg, (%sp); ret`. */
#define CALL_AND_TRAP "\xe8\x07\0\0\0" SPECULATION_TRAP
#define CALL_AND_TRAP_SIZE (sizeof(CALL_AND_TRAP) - 1)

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

/* The register that gcc's retpoline at the address jumps through, or NO_REGISTER. */
static uint8_t jump_register(const struct code *code, uint64_t address)
{
	static const uint8_t by_encoding[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI};
	struct cursor bytes = elf_image_at(code->image, address);
	const bool is_wide = code->machine->word_size == 8;

	if (cursor_left(&bytes) < CALL_AND_TRAP_SIZE ||
	    memcmp(bytes.at, CALL_AND_TRAP, CALL_AND_TRAP_SIZE) != 0)
		return NO_REGISTER;
	bytes.at += CALL_AND_TRAP_SIZE;

	const uint8_t rex = is_wide ? cursor_u8(&bytes) : 0x48;
	const uint32_t exit = cursor_u32(&bytes);
	const uint8_t encoding = (uint8_t)field(exit, 11, 3);

	if ((rex & 0xfb) != 0x48 || !is_retpoline_exit(exit))
		return NO_REGISTER;
	return !is_wide ? encoding : rex & 4 ? R8 + encoding : by_encoding[encoding];
}

/* Only a goto leads past a function's entry, or to where there is a frame already. */
static int is_label(struct walk *walk, const struct module *module, struct place target)
{
	const struct machine *machine = walk->state.machine;
	const struct rule *rule;
	struct whereabouts where;

	TRY(space_locate(walk->space, target, &where, walk->error));
	if (where.module != module)
		return 0;
	TRY(walk_find_rule(walk, target, &rule));
	if (!rule->ends && rule->cfa.kind == LOCATION_IS_REGISTER &&
	    (rule->cfa.source != machine->sp || rule->cfa.offset != machine->call_push))
		return 1;
	return module_is_past_entry(where.module, where.place.address, walk->error);
}

/*
 * One retpoline serves calls, tail calls and `goto *p`. After the last, the frame of the function
 * that jumped is on top of the stack, and only the register that holds the label tells.
 */
int follow_retpoline_of_goto(struct walk *walk)
{
	struct frame_state *state = &walk->state;
	const struct machine *machine = state->machine;
	const uint8_t starts[] = {0, CALL_AND_TRAP_SIZE,
				  CALL_AND_TRAP_SIZE + 3 + (machine->word_size == 8)};
	struct place target = {.exact = true};
	struct whereabouts where;
	uint8_t number = NO_REGISTER, offset = 0;

	TRY(space_locate(walk->space, (struct place){frame_state_pc(state), true}, &where,
			 walk->error));
	if (!where.module || where.module->machine != machine)
		return 0;
	for (size_t i = 0; i < ARRAY_SIZE(starts) && number == NO_REGISTER; i++) {
		offset = starts[i];
		number = jump_register(&where.module->code, where.place.address - offset);
	}
	if (number == NO_REGISTER || !frame_state_register(state, number, &target.address))
		return 0;

	const int is_goto = is_label(walk, where.module, target);

	if (is_goto <= 0)
		return is_goto;

	const struct frame_state before = *state;
	const int is_inlined =
		module_is_past_entry(where.module, where.place.address - offset, walk->error);
	const struct rule *rule;

	TRY(is_inlined);
	TRY(walk_find_rule(walk, target, &rule));
	state->registers.value[machine->pc] = target.address;
	state->registers.value[machine->sp] += offset ? machine->word_size : 0;
	walk->has_jumped = !is_inlined;

	const int status = is_inlined ? walk_step_by_rule(walk, rule, true) : 1;

	if (!status)
		*state = before;
	return status;
}
