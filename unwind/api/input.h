/* The inside of an input, for the library functions that work on its current sample. */
#ifndef UNWIND_API_INPUT_H
#define UNWIND_API_INPUT_H

#include "formats/recording/names.h"
#include "formats/recording/tasks.h"
#include "unwind/api/batches.h"
#include "unwind/api/name_coverage.h"
#include "unwind/space/lost_maps.h"
#include "unwind/variables/variables.h"

/* Where a frame of a stack is among the native ones. */
struct frame_place {
	size_t native;
	size_t level, levels; /* of inlining; the latter is 0 if it has no place */
};

struct inspection {
	struct inspector inspector;
	uint64_t sample_number; /* whose thread that has, counted from 1 */
	VECTOR(struct frame_place) places;
	struct variables variables;
	struct unspool_register registers[REGISTER_COUNT];
	bool asked, answered; /* for variables, and with any */
};

struct pending_free {
	struct unspool_allocation allocation;
	uint64_t samples_before;
};

struct unspool_input {
	struct unspool *session;
	struct reader *reader;
	struct tasks
		tasks; /* each process owns its space, and is marked with that space's version */
	struct spaces spaces;
	struct runtimes runtimes;
	struct lost_maps lost_maps;
	struct kernel_symbols kernel;
	struct unspool_summary summary;
	uint64_t unreturned;
	struct name_coverage names;

	struct unwinder *unwinder; /* the calling thread's */

	/* The last sample read. */
	struct event event;
	struct owned_stack read;

	/* With several threads, reading is ahead of what has been handed out. */
	struct batches batches;
	bool ended;
	struct unspool_error failure; /* of reading, to be told when its turn comes */
	uint64_t samples_read;

	/* For a packer, which takes them out. */
	bool keeps_frees;
	VECTOR(struct pending_free) frees;

	/* The last sample handed out; NULL if there is none. */
	const struct unspool_stack *stack;
	struct unspool_origin origin;
	struct buffer explanation, notes;
	struct owned_stack second; /* from unspool_unwind_with */
	struct inspection inspection;
};

/* Fails unless unspool_next has just returned a stack. */
int input_require_sample(const struct unspool_input *input, struct unspool_error *error);

void inspection_free(struct inspection *inspection);

#endif
