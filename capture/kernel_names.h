/* Names the kernel's frames, each by the code that was at its address when it was sampled. */
#ifndef CAPTURE_KERNEL_NAMES_H
#define CAPTURE_KERNEL_NAMES_H

#include "capture/source.h"
#include "formats/base/table.h"
#include "formats/out/spool_writer.h"

/* Starts as all zeroes. */
struct kernel_names {
	struct source *source;
	struct table named; /* the addresses that have been looked up */
};

/* Call it before any sample is taken, and close it after a failure too. */
int kernel_names_open(struct kernel_names *names, struct source *source,
		      struct unspool_error *error);

/* To be called before each run of samples is drained. */
int kernel_names_advance(struct kernel_names *names, struct unspool_error *error);

/* Gives the writer the symbols that a sample needs, before it is given the sample. */
int kernel_names_state(struct kernel_names *names, const struct unspool_sample *sample,
		       struct spool_writer *writer, struct unspool_error *error);

void kernel_names_close(struct kernel_names *names);

#endif
