/* `diff --absolute': compares amounts, over several runs of each side. */
#ifndef UNWIND_CLI_TABLES_GATE_H
#define UNWIND_CLI_TABLES_GATE_H

#include "unwind/cli/tables/report.h"

/*
 * The report's first `before_count` inputs are one side, and the rest the other. The threshold is
 * in percent, or infinite. Writes the report, names what regressed on standard error, and returns
 * whether anything did.
 */
int gate_run(struct report *report, size_t before_count, double threshold,
	     struct unspool_error *error);

#endif
