/* The closing summary: how whole the stacks are, and what to do about those that aren't. */
#ifndef UNWIND_CLI_CONSOLE_SUMMARY_H
#define UNWIND_CLI_CONSOLE_SUMMARY_H

#include "unwind/unspool.h"

/* How far the copy of a sample's stack reaches, holes included. Recordings don't hold the limit. */
uint64_t copy_length(const struct unspool_sample *sample);

/* The first prints only what went wrong in reading; the second also how the stacks ended,
 * given the longest copy_length of those that were cut. */
void summary_print_warnings(const struct unspool_summary *summary);
void summary_print(const struct unspool_summary *summary, uint64_t longest_cut);

#endif
