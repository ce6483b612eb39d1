/* Tells frames by their functions' names. */
#ifndef UNWIND_ANALYSIS_PATTERNS_H
#define UNWIND_ANALYSIS_PATTERNS_H

#include "formats/base/table.h"
#include "formats/base/vector.h"
#include "formats/types.h"

#include <regex.h>

/* A name matches if it has any of the texts in it, or matches any expression. All zeroes is none.
 */
struct patterns {
	VECTOR(const char *) texts;
	VECTOR(regex_t *) expressions;
};

/* `verdicts` remembers the answers for these patterns, and is the caller's to free. */
bool patterns_match(const struct patterns *patterns, struct table *verdicts,
		    const struct unspool_frame *frame);

void patterns_free(struct patterns *patterns);

#endif
