/* Gathers the crashes of many inputs, and groups them by signature. */
#ifndef UNWIND_ANALYSIS_CRASHES_H
#define UNWIND_ANALYSIS_CRASHES_H

#include "formats/base/arena.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"

#define CRASH_NAMES 3

struct crash {
	const char *input;
	/* What it shares with others of its cause, whatever their builds and addresses. */
	const char *signature;		     /* such as "SIGSEGV in parse < load < main" */
	const char *frames[CRASH_NAMES + 1]; /* the names in that, and then NULL */
	struct unspool_id build;	     /* of the first of them that is native */
	uint64_t time_ns;		     /* the sample's, for the caller to make a date of */
	uint64_t sample;		     /* its index */
	int signal;
	bool is_whole;
	bool is_fatal; /* for certain; otherwise a later signal to its process takes its place */
};

struct crash_group {
	const struct crash *crashes; /* in the order of their inputs */
	size_t count;
};

/* All zeroes is an empty one. */
struct crashes {
	VECTOR(struct crash) list;
	VECTOR(struct crash_group) groups; /* largest first */
	struct table latest;		   /* pid -> 1 + its place in the list */
	struct strings strings;
};

/* Passes over a stack that isn't of a crash. The input's name must outlive the crashes. */
int crashes_add(struct crashes *crashes, const char *input, const struct unspool_stack *stack,
		struct unspool_error *error);

/* Fills `groups`. Nothing may be added afterwards. */
int crashes_group(struct crashes *crashes, struct unspool_error *error);

void crashes_free(struct crashes *crashes);

#endif
