/* Makes the signals that end the program leave no half-written output behind. */
#ifndef UNWIND_CLI_FILES_SIGNALS_H
#define UNWIND_CLI_FILES_SIGNALS_H

#include "formats/base/output.h"

/* A file size limit becomes a write error. A mapped file that shrinks is named, and ends us. */
void signals_report_file_faults(void);

/* Removes this output's temporary file if a signal ends the program. Only the last one counts. */
void signals_guard_output(const struct output *output);

#endif
