/* Where frames lack names, and what would give them. */
#ifndef UNWIND_API_GAPS_H
#define UNWIND_API_GAPS_H

#include "unwind/space/space.h"

struct gap {
	uint64_t frames;
	const char *path;   /* of a file; or NULL */
	const char *advice; /* the rest of a sentence */
};

/* All zeroes is none. */
struct gaps {
	uint64_t stacks, dead_ends; /* the latter end in named, generated code */
	bool ends_in_java;
	uint64_t frames, unnamed;
	VECTOR(struct gap) list;
	struct table numbers; /* by the address of a path, or of advice */
};

/* The paths of the frames' maps must outlive the gaps. False if memory ran out. */
bool gaps_count(struct gaps *gaps, const struct space *space, const struct unspool_stack *stack);

/* Takes the frame that had no rule: having names doesn't get a stack through generated code. */
void gaps_count_dead_end(struct gaps *gaps, const struct space *space,
			 const struct unspool_frame *frame);

/* Appends a sentence, with its NUL, for each gap that is large. */
void gaps_add_notes(const struct gaps *gaps, struct buffer *notes);

void gaps_free(struct gaps *gaps);

#endif
