/* The inside of an input, for the library functions that work on its current sample. */
#ifndef UNWIND_INPUT_H
#define UNWIND_INPUT_H

#include "formats/tasks.h"
#include "unwind/unwinder.h"

struct unspool_input {
	struct unspool *session;
	struct reader *reader;
	struct tasks
		tasks; /* each process owns its space, and is marked with that space's version */
	struct spaces spaces;
	struct kernel_symbols kernel;
	struct unspool_summary summary;

	/* The last sample read. */
	struct event event;
	const struct space *space; /* NULL if there is none */
	struct frames frames;
	struct unspool_stack stack;
	struct buffer explanation;
	struct frames second_frames; /* from unspool_unwind_with */
	struct unspool_stack second_stack;

	struct unwinder unwinder;
};

/* Fails unless unspool_next has just returned a stack. */
int input_require_sample(const struct unspool_input *input, struct unspool_error *error);

#endif
