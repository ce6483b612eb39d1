/* Ranges of a process's memory. */
#ifndef FORMATS_RECORDING_SPANS_H
#define FORMATS_RECORDING_SPANS_H

#include "formats/types.h"

/* Makes them ascending and disjoint, as a sample's must be, and returns how many are left. */
size_t spans_put_in_order(struct unspool_span *spans, size_t count);

#endif
