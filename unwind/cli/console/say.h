/* Messages, and how the program ends. */
#ifndef UNWIND_CLI_CONSOLE_SAY_H
#define UNWIND_CLI_CONSOLE_SAY_H

#include "formats/base/text.h"

enum exit_status {
	EXIT_DIFFERENT = 1, /* the same as EXIT_FAILURE */
	EXIT_USAGE = 2,
	EXIT_DAMAGED = 3,
	EXIT_REGRESSED = 4,
};

/* A line on standard error, safe whatever text it quotes. */
#define say(...) text_print_line(stderr, "unspool: " __VA_ARGS__)

#endif
