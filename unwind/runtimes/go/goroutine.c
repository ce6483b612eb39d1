#include "unwind/runtimes/go/goroutine.h"

#include "unwind/rules/apply.h"

#include <elf.h>

/* Offsets in runtime.g. Newer versions drop the word before the link register, which is 0. */
enum {
	G_STACK_LOW = 0,
	G_STACK_HIGH = 8,
	G_THREAD = 48,
	G_SAVED_SP = 56,
	G_SAVED_PC = 64,
	G_SELF = 72,
	G_SAVED_LINK = 88,
};

/* The registers that point to the running code's runtime.g. */
#define X86_64_G 14
#define AARCH64_G 28
/* Where runtime.m has its goroutine depends on the version. */
#define M_GOROUTINE_FIRST 184
#define M_GOROUTINE_LAST 192

/* Only a word that matches is read in earnest, so that trimming keeps it and no other. */
static bool holds(struct frame_state *state, uint64_t address, uint64_t value)
{
	uint64_t word;

	return memory_peek(&state->memory, address, &word) && word == value &&
	       frame_state_read(state, address, 8, &word);
}

/* A core has the runtime's record of the thread, which leads to its goroutine. */
static bool find_through_thread(struct frame_state *state, uint64_t *g)
{
	const struct memory *memory = &state->memory;
	uint64_t running, m;

	if (!frame_state_register(state, state->arch->machine == EM_X86_64 ? X86_64_G : AARCH64_G,
				  &running) ||
	    !memory_peek(memory, running + G_THREAD, &m))
		return false;
	for (uint64_t offset = M_GOROUTINE_FIRST; offset <= M_GOROUTINE_LAST; offset += 8)
		if (memory_peek(memory, m + offset, g) && holds(state, *g + G_SELF, *g) &&
		    holds(state, *g + G_THREAD, m))
			return holds(state, running + G_THREAD, m) && holds(state, m + offset, *g);
	return false;
}

static bool find_record(struct frame_state *state, uint64_t *g)
{
	if (find_through_thread(state, g))
		return true;
	for (size_t i = 0; i < state->memory.count; i++) {
		*g = state->memory.base + state->memory.spans[i].address;
		if (holds(state, *g + G_SELF, *g))
			return true;
	}
	return frame_state_fail(state, UNSPOOL_STOP_MEMORY_MISSING);
}

static bool load(struct frame_state *state, uint8_t number, uint64_t address)
{
	state->registers.known |= BIT(number);
	state->deferred &= ~BIT(number);
	state->original &= ~BIT(number);
	return frame_state_read(state, address, 8, &state->registers.value[number]);
}

/* The function that ran out of stack is saved as it was on entry. */
static bool resume_prologue(struct frame_state *state, uint64_t g)
{
	const struct arch *arch = state->arch;

	if (!load(state, arch->sp, g + G_SAVED_SP) || !load(state, arch->pc, g + G_SAVED_PC))
		return false;
	return arch->link == NO_REGISTER || (load(state, arch->link, g + G_SAVED_LINK) &&
					     (state->registers.value[arch->link] ||
					      load(state, arch->link, g + G_SAVED_LINK + 8)));
}

/* Where asmcgocall made no switch, it leaves a null goroutine and its own SP on the stack. */
static bool find_unswitched_sp(struct frame_state *state, uint64_t sp, uint64_t *slot)
{
	bool has_link = state->arch->link != NO_REGISTER;
	uint64_t g;

	*slot = sp + (has_link ? 8 : 40);
	return frame_state_read(state, sp + (has_link ? 0 : 48), 8, &g) && !g;
}

/* Until its first call, a new thread's SP is the one that was passed to clone. */
static bool is_new_thread(struct frame_state *state, uint64_t sp)
{
	uint64_t passed;

	return frame_state_register(state, state->arch->syscall.second_argument, &passed) &&
	       passed == sp;
}

bool goroutine_return(const struct rule *rule, struct frame_state *state)
{
	uint64_t sp = state->registers.value[state->arch->sp], g, low, high, slot;

	if (rule->go_switch == GO_SWITCH_CLONES)
		return is_new_thread(state, sp) ? frame_state_fail(state, UNSPOOL_STOP_ROOT)
						: rule_apply(rule, state);
	if (rule->go_switch == GO_SWITCH_CALLS_C && find_unswitched_sp(state, sp, &slot))
		return load(state, state->arch->sp, slot) && rule_apply(rule, state);
	if (!find_record(state, &g) || !frame_state_read(state, g + G_STACK_LOW, 8, &low) ||
	    !frame_state_read(state, g + G_STACK_HIGH, 8, &high))
		return false;
	if (sp >= low && sp < high) {
		/* Only the record of a system stack stops short of the link register. */
		bool abandoned = (rule->go_switch == GO_SWITCH_GROWS ||
				  rule->go_switch == GO_SWITCH_PARKS) &&
				 !frame_state_read(state, g + G_SAVED_LINK, 8, &slot);

		return abandoned ? frame_state_fail(state, UNSPOOL_STOP_ROOT)
				 : rule_apply(rule, state);
	}
	if (rule->go_switch == GO_SWITCH_PARKS)
		return frame_state_fail(state, UNSPOOL_STOP_ROOT);
	if (rule->go_switch == GO_SWITCH_GROWS)
		return resume_prologue(state, g);
	return load(state, state->arch->sp, g + G_SAVED_SP) && rule_apply(rule, state);
}
