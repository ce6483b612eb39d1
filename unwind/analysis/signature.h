/* What a crash has in common with others of its cause, whatever their builds and addresses. */
#ifndef UNWIND_ANALYSIS_SIGNATURE_H
#define UNWIND_ANALYSIS_SIGNATURE_H

#include "formats/base/buffer.h"
#include "formats/types.h"

struct signature {
	struct buffer text;	 /* such as "SIGSEGV in parse < load < main" */
	struct buffer frames;	 /* the names in that, each ending with a NUL */
	struct unspool_id build; /* of the first of them that is native */
};

/* Whether the sample's thread took a signal of the kind that dumps core. */
bool is_crash(const struct unspool_sample *sample);

/* Replaces what the signature held; all zeroes is a new one. False if memory ran out. */
bool signature_of(const struct unspool_stack *stack, struct signature *signature);

void signature_free(struct signature *signature);

#endif
