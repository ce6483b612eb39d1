/* The registers of one frame and the sample's memory: what rules and expressions are run against.
 */
#ifndef UNWIND_FRAME_STATE_H
#define UNWIND_FRAME_STATE_H

#include "unwind/arch/arch.h"

struct memory {
	const struct unspool_span *spans;
	size_t count;
	uint64_t base; /* added to the spans' addresses */
	bool cut;
};

struct frame_state {
	const struct arch *arch;
	struct memory memory;
	struct registers registers;
	/*
	 * Registers whose value is, so far, only the address that they were saved at. They are read
	 * on first use, so that an absent word that nothing needs doesn't end the walk.
	 */
	uint64_t deferred;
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

/* Reads 1 to 8 bytes. */
bool frame_state_read(struct frame_state *state, uint64_t address, size_t size, uint64_t *value);
bool frame_state_register(struct frame_state *state, uint64_t number, uint64_t *value);

static inline bool frame_state_fail(struct frame_state *state, enum unspool_stop reason)
{
	state->failure = reason;
	return false;
}

#endif
