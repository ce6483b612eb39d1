/* A line on the terminal that is rewritten in place. */
#ifndef CAPTURE_CLI_STATUS_LINE_H
#define CAPTURE_CLI_STATUS_LINE_H

#include "formats/base/common.h"

/* Starts as all zeroes, which shows nothing. */
struct status_line {
	bool wanted, shown;
};

/* It is wanted if standard error is a terminal, unless a command prints its output to one. */
struct status_line status_line_new(bool has_command);

/* Does nothing while the recorder is in the background. */
void status_line_show(struct status_line *line, uint64_t elapsed_ns, uint64_t samples,
		      uint64_t lost, uint64_t size);
void status_line_clear(struct status_line *line);

#endif
