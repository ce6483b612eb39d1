/* Reads the command line of unspool-record. */
#ifndef CAPTURE_CLI_COMMAND_LINE_H
#define CAPTURE_CLI_COMMAND_LINE_H

#include "capture/options.h"

/* The options point into argv. Free them after a failure too. */
int options_parse(struct options *options, int argc, char **argv, struct unspool_error *error);
void options_free(struct options *options);

void options_print_help(void);

#endif
