/* Writing to a pipe or socket whose reader may be slow, without becoming deaf to Ctrl-C. */
#ifndef CAPTURE_OUTPUT_STREAM_H
#define CAPTURE_OUTPUT_STREAM_H

#include "formats/spool/file.h"

/*
 * The context is a waiter. Waits for as long as the reader takes, until a signal asks the recorder
 * to stop. From then on it fails if the reader takes nothing for two seconds, or on a second
 * signal.
 */
spool_write_function stream_write;

#endif
