/* Writes stacks in one of the output formats. */
#ifndef FORMATS_OUT_SINK_H
#define FORMATS_OUT_SINK_H

#include "formats/base/buffer.h"
#include "formats/profile/profile.h"
#include "formats/profile/timeline.h"

struct sink;

/* A format either writes each stack as it comes, or the profile of them all at the end. */
struct sink_format {
	const char *name;
	const char *extensions[3]; /* of file names */
	bool shows_lines;
	bool shows_threads; /* its profile is by thread */
	bool shows_times;   /* its profile comes with a timeline */
	bool binary;
	void (*write_stack)(struct sink *sink, const struct unspool_stack *stack);
	int (*write_profile)(struct sink *sink, struct unspool_error *error);
};

/* Set the first group of fields and zero the rest. */
struct sink {
	const struct sink_format *format;
	int fd;		  /* or -1, to leave everything in `out` */
	const char *name; /* of the file, for messages */
	bool color;
	bool tags_events; /* folded lines name each event but UNTAGGED_EVENT, after EVENT_TAG */
	size_t argument_count; /* how many of a probed function's to show */

	struct buffer out; /* formats append here */
	struct profile profile;
	struct timeline timeline;
	struct table rendered; /* frame key -> text, in `arena` */
	struct arena arena;
};

/* NULL if there is no such format. */
const struct sink_format *sink_format_named(const char *name);

/* The format that a file's name suggests, or NULL. */
const struct sink_format *sink_format_of_path(const char *path);

int sink_add(struct sink *sink, const struct unspool_stack *stack, struct unspool_error *error);
/* Writes out whatever the format has produced so far. */
int sink_flush(struct sink *sink, struct unspool_error *error);
int sink_finish(struct sink *sink, struct unspool_error *error);
void sink_free(struct sink *sink);

/* For formats: writes `out` to the file if enough has gathered. */
int sink_drain(struct sink *sink, struct unspool_error *error);

/* For formats: appends what render does, which may depend only on what the frame's key covers. */
void sink_add_rendered(struct sink *sink, const struct unspool_frame *frame,
		       void (*render)(struct buffer *out, const struct unspool_frame *frame));

/*
 * Folded lines with two values, the first scaled so that each event has the same sum in both. The
 * profiles must have the same events, as after align_profiles.
 */
int folded_write_diff(struct sink *sink, const struct profile *before, const struct profile *after,
		      struct unspool_error *error);

extern const struct sink_format text_format, jsonl_format, folded_format, html_format, pprof_format,
	perf_script_format;

#endif
