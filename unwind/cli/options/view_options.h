/* The options that choose among the frames of a stack. */
#ifndef UNWIND_CLI_OPTIONS_VIEW_OPTIONS_H
#define UNWIND_CLI_OPTIONS_VIEW_OPTIONS_H

#include "unwind/analysis/view.h"

#include <argp.h>

/* Its input is a struct view_options. */
extern const struct argp view_argp;

#endif
