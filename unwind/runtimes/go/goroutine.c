#include "unwind/runtimes/go/goroutine.h"

#include "formats/runtimes/go/go.h"
#include "unwind/rules/apply.h"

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

	if (!frame_state_register(state, go_machine_of(state->machine)->g, &running) ||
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
	const struct machine *machine = state->machine;

	if (!load(state, machine->sp, g + G_SAVED_SP) || !load(state, machine->pc, g + G_SAVED_PC))
		return false;
	return machine->call_push || (load(state, machine->link, g + G_SAVED_LINK) &&
				      (state->registers.value[machine->link] ||
				       load(state, machine->link, g + G_SAVED_LINK + 8)));
}

/* Where asmcgocall made no switch, it leaves a null goroutine and its own SP on the stack. */
static bool find_unswitched_sp(struct frame_state *state, uint64_t sp, uint64_t *slot)
{
	bool has_link = !state->machine->call_push;
	uint64_t g;

	*slot = sp + (has_link ? 8 : 40);
	return frame_state_read(state, sp + (has_link ? 0 : 48), 8, &g) && !g;
}

/* Until its first call, a new thread's SP is the one that was passed to clone. */
static bool is_new_thread(struct frame_state *state, uint64_t sp)
{
	uint64_t passed;

	return frame_state_register(state, state->machine->syscall.arguments[1], &passed) &&
	       passed == sp;
}

/* Finds the goroutine, and whether SP is on the stack that its record speaks of. */
static bool find_goroutine(struct frame_state *state, uint64_t *g, bool *on_its_stack)
{
	uint64_t sp = frame_state_sp(state), low, high;

	if (!find_record(state, g) || !frame_state_read(state, *g + G_STACK_LOW, 8, &low) ||
	    !frame_state_read(state, *g + G_STACK_HIGH, 8, &high))
		return false;
	*on_its_stack = sp >= low && sp < high;
	return true;
}

/* Only the record of a system stack stops short of the link register. */
static bool apply_unless_abandoned(const struct rule *rule, struct frame_state *state, uint64_t g)
{
	uint64_t link;

	return frame_state_read(state, g + G_SAVED_LINK, 8, &link)
		       ? rule_apply(rule, state)
		       : frame_state_fail(state, UNSPOOL_STOP_ROOT);
}

bool goroutine_after_borrowing(const struct rule *rule, struct frame_state *state)
{
	bool on_its_stack;
	uint64_t g;

	return find_goroutine(state, &g, &on_its_stack) &&
	       (on_its_stack || load(state, state->machine->sp, g + G_SAVED_SP)) &&
	       rule_apply(rule, state);
}

bool goroutine_after_c_call(const struct rule *rule, struct frame_state *state)
{
	uint64_t slot;

	if (find_unswitched_sp(state, frame_state_sp(state), &slot))
		return load(state, state->machine->sp, slot) && rule_apply(rule, state);
	return goroutine_after_borrowing(rule, state);
}

bool goroutine_after_growing(const struct rule *rule, struct frame_state *state)
{
	bool on_its_stack;
	uint64_t g;

	if (!find_goroutine(state, &g, &on_its_stack))
		return false;
	return on_its_stack ? apply_unless_abandoned(rule, state, g) : resume_prologue(state, g);
}

bool goroutine_after_parking(const struct rule *rule, struct frame_state *state)
{
	bool on_its_stack;
	uint64_t g;

	if (!find_goroutine(state, &g, &on_its_stack))
		return false;
	return on_its_stack ? apply_unless_abandoned(rule, state, g)
			    : frame_state_fail(state, UNSPOOL_STOP_ROOT);
}

bool goroutine_after_clone(const struct rule *rule, struct frame_state *state)
{
	return is_new_thread(state, frame_state_sp(state))
		       ? frame_state_fail(state, UNSPOOL_STOP_ROOT)
		       : rule_apply(rule, state);
}
