/* The closing summary: how whole the stacks are, and what to do about those that aren't. */
#ifndef UNWIND_CLI_CONSOLE_SUMMARY_H
#define UNWIND_CLI_CONSOLE_SUMMARY_H

#include "unwind/unspool.h"

/* The first prints only what went wrong in reading; the second also how the stacks ended. */
void summary_print_warnings(const struct unspool_summary *summary);
void summary_print(const struct unspool_summary *summary, uint64_t longest_cut);

#endif
