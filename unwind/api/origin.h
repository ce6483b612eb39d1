/*
 * What an input and a process have in common: the means of unwinding, and the stack that was last
 * handed out. Every stack points to its origin, which answers the questions about it.
 *
 * To add a question: start it with origin_check, and keep its answer here.
 */
#ifndef UNWIND_API_ORIGIN_H
#define UNWIND_API_ORIGIN_H

#include "unwind/api/session.h"
#include "unwind/variables/variables.h"

/* Where a frame of a stack is among the native ones. */
struct frame_place {
	size_t native;
	size_t level, levels; /* of inlining; the latter is 0 if it has no place */
};

struct unspool_origin {
	struct unspool_stack stack; /* the last; it has no sample if there is none */
	const struct space *space;  /* of that */

	struct unspool *session;
	struct tasks tasks; /* a process owns its space, and is marked with that space's version */
	struct spaces spaces;
	struct unwinder *unwinder; /* the calling thread's */
	struct owned_stack made;   /* on that thread */

	/* The answers. */
	frame_list frames;
	struct buffer explanation;
	struct owned_stack again; /* from unspool_unwind_with */
	struct variables variables;
	struct unspool_register registers[REGISTER_COUNT];
	bool asked_for_variables, gave_variables;

	/* A second walk, and a place in it for each frame of these steps; NULL if it is yet to
	 * come. */
	const struct unspool_step *inspected;
	struct inspector inspector;
	VECTOR(struct frame_place) places;
};

/* Takes a zeroed one, and no reader for a caller's own samples. Close it after a failure too. */
int origin_open(struct unspool_origin *origin, struct unspool *session, struct reader *reader,
		struct unspool_error *error);
void origin_close(struct unspool_origin *origin);

/* Makes a stack the last one, and returns the copy to hand out. */
static inline const struct unspool_stack *origin_hand_out(struct unspool_origin *origin,
							  const struct unspool_stack *stack,
							  const struct space *space)
{
	origin->stack = *stack;
	origin->space = space;
	origin->inspected = NULL;
	return &origin->stack;
}

/* Fails unless the stack is its origin's last, or a copy of that. */
int origin_check(const struct unspool_stack *stack, struct unspool_error *error);

#endif
