#include "unwind/runtimes/go/goroutine.h"

#include "formats/runtimes/go/go.h"
#include "unwind/rules/frame_state.h"

/* Words of runtime.g. Newer versions drop the one before the link register, which is 0. */
enum {
	G_STACK_LOW,
	G_STACK_HIGH,
	G_THREAD = 6,
	G_SAVED_SP,
	G_SAVED_PC,
	G_SELF,
	G_SAVED_LINK = 11,
};

static uint64_t field_of(const struct frame_state *state, uint64_t record, uint64_t index)
{
	return record + index * state->machine->word_size;
}

/* Only a word that matches is read in earnest, so that trimming keeps it and no other. */
static bool holds(struct frame_state *state, uint64_t address, uint64_t value)
{
	uint64_t word;

	return memory_peek(&state->memory, address, &word) && word == value &&
	       frame_state_read_word(state, address, &word);
}

/* A core has the runtime's record of the thread, which leads to its goroutine. */
static bool find_through_thread(struct frame_state *state, uint64_t *g)
{
	const struct memory *memory = &state->memory;
	uint64_t running, m;

	if (!frame_state_register(state, go_machine_of(state->machine)->g, &running) ||
	    !memory_peek(memory, field_of(state, running, G_THREAD), &m))
		return false;

	/* Which of two words of runtime.m has the goroutine depends on the version. */
	const uint64_t word = memory->word_size, first = word == 8 ? 184 : 104;

	for (uint64_t offset = first; offset <= first + word; offset += word)
		if (memory_peek(memory, m + offset, g) &&
		    holds(state, field_of(state, *g, G_SELF), *g) &&
		    holds(state, field_of(state, *g, G_THREAD), m))
			return holds(state, field_of(state, running, G_THREAD), m) &&
			       holds(state, m + offset, *g);
	return false;
}

static bool find_record(struct frame_state *state, uint64_t *g)
{
	if (find_through_thread(state, g))
		return true;
	for (size_t i = 0; i < state->memory.count; i++) {
		*g = state->memory.base + state->memory.spans[i].address;
		if (holds(state, field_of(state, *g, G_SELF), *g))
			return true;
	}
	return frame_state_fail(state, UNSPOOL_STOP_MEMORY_MISSING);
}

static bool load(struct frame_state *state, uint8_t number, uint64_t address)
{
	state->registers.known |= BIT(number);
	state->deferred &= ~BIT(number);
	state->original &= ~BIT(number);
	return frame_state_read_word(state, address, &state->registers.value[number]);
}

/* The function that ran out of stack is saved as it was on entry. */
static bool resume_prologue(struct frame_state *state, uint64_t g)
{
	const struct machine *machine = state->machine;

	if (!load(state, machine->sp, field_of(state, g, G_SAVED_SP)) ||
	    !load(state, machine->pc, field_of(state, g, G_SAVED_PC)))
		return false;
	return machine->call_push ||
	       (load(state, machine->link, field_of(state, g, G_SAVED_LINK)) &&
		(state->registers.value[machine->link] ||
		 load(state, machine->link, field_of(state, g, G_SAVED_LINK + 1))));
}

/* Where asmcgocall made no switch, it leaves a null goroutine and its own SP on the stack. */
static bool find_unswitched_sp(struct frame_state *state, uint64_t sp, uint64_t *slot)
{
	bool has_link = !state->machine->call_push;
	uint64_t g;

	*slot = sp + (has_link ? 8 : 40);
	return frame_state_read_word(state, sp + go_machine_of(state->machine)->c_call_g, &g) && !g;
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

	if (!find_record(state, g) ||
	    !frame_state_read_word(state, field_of(state, *g, G_STACK_LOW), &low) ||
	    !frame_state_read_word(state, field_of(state, *g, G_STACK_HIGH), &high))
		return false;
	*on_its_stack = sp >= low && sp < high;
	return true;
}

/* Only the record of a system stack stops short of the link register. */
static bool apply_unless_abandoned(const struct rule *rule, struct frame_state *state, uint64_t g)
{
	uint64_t link;

	return frame_state_read_word(state, field_of(state, g, G_SAVED_LINK), &link)
		       ? rule_apply(rule, state)
		       : frame_state_fail(state, UNSPOOL_STOP_ROOT);
}

bool goroutine_after_borrowing(const struct rule *rule, struct frame_state *state)
{
	bool on_its_stack;
	uint64_t g;

	return find_goroutine(state, &g, &on_its_stack) &&
	       (on_its_stack || load(state, state->machine->sp, field_of(state, g, G_SAVED_SP))) &&
	       rule_apply(rule, state);
}

bool goroutine_after_c_call(const struct rule *rule, struct frame_state *state)
{
	const struct go_machine *go = go_machine_of(state->machine);
	uint64_t slot, caller, g;

	/* Elsewhere, a call from the system stack keeps its SP only relative to that stack's top.
	 */
	if (!go->keeps_fp) {
		if (!frame_state_read_word(state, frame_state_sp(state) + go->c_call_g, &caller) ||
		    !find_record(state, &g))
			return false;
		return caller == g ? goroutine_after_borrowing(rule, state)
				   : frame_state_fail(state, UNSPOOL_STOP_NO_RULE);
	}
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
