/* What can be done about stacks that were longer than the recorder's copy. */
#ifndef UNWIND_CLI_CONSOLE_CUT_ADVICE_H
#define UNWIND_CLI_CONSOLE_CUT_ADVICE_H

#include "unwind/unspool.h"

/* How far the copy of a sample's stack reaches, holes included. Recordings don't hold the limit. */
uint64_t copy_length(const struct unspool_sample *sample);

/* The explanation of stack_cut, given the longest copy_length of the samples that ended so. */
const char *cut_advice(const struct unspool_summary *summary, uint64_t longest);

#endif
