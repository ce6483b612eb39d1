/* Lists the arguments and locals of a frame. */
#ifndef UNWIND_VARIABLES_VARIABLES_H
#define UNWIND_VARIABLES_VARIABLES_H

#include "unwind/variables/activation.h"

/* All zeroes is an empty one. */
struct variables {
	VECTOR(struct unspool_variable) list;
	struct arena texts;
	struct buffer text;
};

/*
 * Replaces the list with the variables of a native frame's function or, with a `level` above 0, of
 * the call that is inlined that deep in it. `levels` is how many frames it has in all.
 * Arguments come first, and then the locals from the innermost block outwards.
 */
int variables_list(struct variables *variables, struct inspector *inspector, size_t frame,
		   size_t level, size_t levels, struct unspool_error *error);

void variables_free(struct variables *variables);

#endif
