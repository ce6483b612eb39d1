/* A stack with the memory of its lists, and the way from its steps to named frames. */
#ifndef UNWIND_STACK_STACK_H
#define UNWIND_STACK_STACK_H

#include "unwind/space/space.h"

typedef VECTOR(struct unspool_frame) frame_list;

/* All zeroes is an empty one. */
struct owned_stack {
	struct unspool_stack stack;
	VECTOR(struct unspool_step) steps;
	frame_list frames;
};

/* Replaces the list with the frames of some steps. False if memory ran out. */
bool frames_of_steps(const struct space *space, const struct unspool_step *steps, size_t count,
		     frame_list *frames);

/* Points the stack to its steps and, if wanted, makes its frames and key. False without memory. */
bool owned_stack_complete(struct owned_stack *owned, const struct space *space, bool wants_frames);

void owned_stack_free(struct owned_stack *owned);

#endif
