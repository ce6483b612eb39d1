/* How many frames have names, where the others are, and what would give them theirs. */
#ifndef UNWIND_API_NAME_COVERAGE_H
#define UNWIND_API_NAME_COVERAGE_H

#include "unwind/space/space.h"

/* Code whose frames lack names for one reason. */
struct unnamed_code {
	uint64_t frames;
	const char *path;   /* of a file; or NULL */
	const char *advice; /* the rest of a sentence */
};

/* All zeroes until the site has been seen. */
struct site_coverage {
	uint64_t steps; /* that are not in the totals yet */
	uint16_t frames, unnamed;
	uint32_t code; /* an index in `codes` plus 1, or 0 */
};

/* All zeroes is a new one. */
struct name_coverage {
	uint64_t stacks, dead_ends; /* the latter end in named, generated code */
	bool ends_in_java;
	uint64_t frames, unnamed;
	VECTOR(struct unnamed_code) codes;
	struct table code_numbers; /* by path and advice */
	uint64_t numbering;
	VECTOR(struct site_coverage) sites;
};

/* The space's owner must outlive the coverage. False if memory ran out. */
bool name_coverage_count(struct name_coverage *coverage, const struct space *space,
			 const struct unspool_stack *stack);

/* Takes the step that had no rule: having names doesn't get a stack through generated code. */
void name_coverage_count_dead_end(struct name_coverage *coverage, const struct space *space,
				  const struct unspool_step *step);

uint64_t name_coverage_frames(const struct name_coverage *coverage, bool only_named);

/* Appends a sentence, with its NUL, for each large lack. */
void name_coverage_add_notes(struct name_coverage *coverage, struct buffer *notes);

void name_coverage_free(struct name_coverage *coverage);

#endif
