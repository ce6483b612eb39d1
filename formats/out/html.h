/* Flame graphs as one web page that needs nothing else. */
#ifndef FORMATS_OUT_HTML_H
#define FORMATS_OUT_HTML_H

#include "formats/out/sink.h"

/*
 * Writes and flushes the page of a differential flame graph. Of the sink, only `fd` and `name`
 * need to be set.
 */
int html_write_diff(struct sink *sink, const struct profile *before, const struct profile *after,
		    struct unspool_error *error);

#endif
