/* The table of output formats. */
#ifndef UNWIND_SINKS_FORMATS_H
#define UNWIND_SINKS_FORMATS_H

#include "unwind/sinks/sink.h"

extern const struct sink_format text_format, jsonl_format, folded_format, html_format, pprof_format,
	perf_script_format, trace_format;

/* Each in turn, and then NULL. */
const struct sink_format *sink_format_at(size_t index);

/* NULL if there is no such format. */
const struct sink_format *sink_format_named(const char *name);

/* The format that a file's name suggests, or NULL. */
const struct sink_format *sink_format_of_path(const char *path);

#endif
