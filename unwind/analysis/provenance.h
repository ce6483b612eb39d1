/* Where a profile came from, and what its recordings lack. */
#ifndef UNWIND_ANALYSIS_PROVENANCE_H
#define UNWIND_ANALYSIS_PROVENANCE_H

#include "unwind/profile/profile.h"
#include "unwind/unspool.h"

/* Adds an input that has been read to its end to the profile's sources and notes. */
int provenance_add(struct profile *profile, struct unspool_input *input,
		   struct unspool_error *error);

#endif
