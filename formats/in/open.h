/* Tells the kind of an input from its content, and starts its reader. */
#ifndef FORMATS_IN_OPEN_H
#define FORMATS_IN_OPEN_H

#include "formats/in/reader.h"

/* "-" is standard input. The recording in a pipe or a packed file is unpacked to a temporary file.
 */
int reader_open(const char *path, struct reader **reader, struct unspool_error *error);
void reader_close(struct reader *reader);

#endif
