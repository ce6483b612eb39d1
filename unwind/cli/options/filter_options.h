/* The options by which every command can be limited to some of the samples. */
#ifndef UNWIND_CLI_OPTIONS_FILTER_OPTIONS_H
#define UNWIND_CLI_OPTIONS_FILTER_OPTIONS_H

#include "unwind/analysis/filter.h"

#include <argp.h>

/* An argp child; its input is a struct filter. */
extern const struct argp filter_argp;

/* Says what kept --time from meaning the obvious in the last input, if anything did. */
void filter_print_notes(const struct filter *filter);

#endif
