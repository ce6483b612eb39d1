/* The registers of one frame and the sample's memory: what rules and expressions are run against.
 */
#ifndef UNWIND_RULES_FRAME_STATE_H
#define UNWIND_RULES_FRAME_STATE_H

#include "unwind/arch/arch.h"
#include "unwind/rules/rule.h"

struct memory {
	const struct unspool_span *spans;
	size_t count;
	uint64_t base; /* added to the spans' addresses */
	uint8_t word_size;
	bool cut;
};

struct frame_state;
struct rule;
struct trace_frame;

/* Is told all that a walk does and depends on. Any of the functions may be NULL. */
struct walk_observer {
	void *context;
	void (*frame)(void *context, const struct trace_frame *frame,
		      const struct frame_state *state);
	/* A rule or guess is about to be tried on the last frame. It is valid during the call. */
	void (*rule)(void *context, const struct rule *rule);
	/* value is NULL if the bytes are absent. */
	void (*read)(void *context, uint64_t address, size_t size, const uint64_t *value);
	/* One of the sample's own registers is used. The pc and SP always are. */
	void (*use)(void *context, uint8_t number);
};

struct frame_state {
	const struct walk_observer *observer; /* or NULL */
	const struct machine *machine;
	struct memory memory;
	struct registers registers;
	/*
	 * Registers whose value is, so far, only the address that they were saved at. They are read
	 * on first use, so that an absent word that nothing needs doesn't end the walk.
	 */
	uint64_t deferred;
	uint64_t original; /* registers that no rule has changed yet */
	uint64_t deduced;  /* those that this frame's instructions gave, as the sample lacks them */
	bool sp_is_guess;  /* after a frame record that need not be at its frame's top */
	uint64_t address_mask;	   /* strips a return address of its signature */
	uint64_t load_bias;	   /* of the frame's module */
	enum unspool_stop failure; /* why the last call returned false */
};

/*
 * False, with a reason, if the sample has no user registers that we can use. highest_map is the
 * last address at which the process has code.
 */
bool frame_state_init(struct frame_state *state, const struct unspool_sample *sample,
		      uint64_t highest_map);

/* The span that holds an address, at its true address; empty if there is none. */
struct unspool_span memory_span_at(const struct memory *memory, uint64_t address);

/* Reads a word unobserved. Trimming drops it, so one that a result depends on must be read too. */
bool memory_peek(const struct memory *memory, uint64_t address, uint64_t *word);

/* Reads 1 to 8 bytes. */
bool frame_state_read(struct frame_state *state, uint64_t address, size_t size, uint64_t *value);
bool frame_state_register(struct frame_state *state, uint64_t number, uint64_t *value);

/* For whoever takes a register's value without that. */
static inline void frame_state_note_use(const struct frame_state *state, uint8_t number)
{
	if (state->observer && state->observer->use && state->original & BIT(number))
		state->observer->use(state->observer->context, number);
}

static inline uint64_t frame_state_pc(const struct frame_state *state)
{
	return state->registers.value[state->machine->pc];
}

static inline uint64_t frame_state_sp(const struct frame_state *state)
{
	return state->registers.value[state->machine->sp];
}

static inline bool frame_state_read_word(struct frame_state *state, uint64_t address,
					 uint64_t *word)
{
	return frame_state_read(state, address, state->machine->word_size, word);
}

static inline bool frame_state_fail(struct frame_state *state, enum unspool_stop reason)
{
	state->failure = reason;
	return false;
}

/* Runs any rule, tracking every register. */

/*
 * Turns a frame's state into its caller's, with the pc and SP read. The rule must not be an ending.
 * On false the state has the reason, and its registers are unchanged.
 */
bool rule_apply(const struct rule *rule, struct frame_state *state);
/* The same, but moves `caller`, which starts as a copy of the state. */
bool rule_step(const struct rule *rule, struct frame_state *state, struct frame_state *caller);

#define EXPRESSION_STEP_LIMIT 1000

/*
 * Runs an expression of CFI. The stack starts with *cfa on it, unless that is NULL. On false the
 * state has the reason.
 */
bool expression_evaluate(struct frame_state *state, struct cursor code, const uint64_t *cfa,
			 uint64_t *result);

#endif
