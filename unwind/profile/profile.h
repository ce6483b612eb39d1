/*
 * Samples added up. A stack is a node of a tree whose labels are locations, and an entry is what
 * one node has of one event, in one thread, with one stop reason. Everything is numbered in order
 * of first appearance. All zeroes is an empty profile.
 *
 * To add a recording's stack, get its node from view_find_node, and give that to profile_add. To
 * read, go through the entries, and from each one's node up the tree.
 */
#ifndef UNWIND_PROFILE_PROFILE_H
#define UNWIND_PROFILE_PROFILE_H

#include "formats/base/arena.h"
#include "formats/base/error.h"
#include "formats/base/vector.h"
#include "formats/recording/sample.h"
#include "unwind/profile/call_tree.h"

/* Nanoseconds that a fleet spent blocked can pass 64 bits, which hold 584 years. */
typedef unsigned __int128 profile_weight;

/* A distinct frame. Strings are interned, so equal ones are equal pointers. */
struct profile_location {
	const char *label; /* as by frame_add_label */
	const char *file;  /* or NULL */
	uint32_t line, start_line;
	uint32_t module;  /* an index */
	uint64_t address; /* in the module if it was found, and else the first pc seen */
	uint64_t offset;  /* of the first pc seen, from its module's base */
	bool named, inlined, kernel, jit, interpreted;
};

struct profile_module {
	const char *path; /* "" for none */
	struct unspool_id id;
	uint64_t base; /* where offset 0 of the file lay in the first process seen; 0 if no file */
	uint64_t first_offset, end_offset; /* of what was mapped around its locations */
};

struct profile_thread {
	uint32_t pid, tid;
	const char *comm; /* "" if unknown */
};

struct profile_event {
	const char *name;
	enum unspool_event_kind kind;
	enum unspool_unit unit;
	uint64_t samples; /* of all its entries */
	profile_weight weight;
};

struct profile_entry {
	uint32_t node, thread, event; /* indexes */
	enum unspool_stop stop;
	uint64_t samples;
	profile_weight weight;
};

/* A recording that went into a profile. Its strings are the profile's. */
struct profile_source {
	const char *name;
	const char *command, *host;		       /* or NULL */
	uint64_t samples, lost, lost_records, skipped; /* as in unspool_summary */
};

struct profile {
	bool by_thread; /* set before adding; otherwise threads of one name count as one, with IDs
			   of 0 */
	VECTOR(struct profile_module) modules;
	VECTOR(struct profile_location) locations;
	struct call_tree tree; /* a node's mark is its first entry plus 1, while adding */
	VECTOR(struct profile_thread) threads;
	VECTOR(struct profile_event) events;
	VECTOR(struct profile_entry) entries;
	VECTOR(struct profile_source) sources;
	VECTOR(const char *) notes;	      /* sentences on what the stacks lack, and why */
	uint64_t first_time_ns, last_time_ns; /* that samples cover; 0 if none has a time */
	uint64_t first_date_ns, last_date_ns; /* likewise, since 1970 */

	struct strings strings;
	struct table module_index, location_index, thread_index, event_index, entry_index;
};

/* Returns the index of a frame's location, which is added if no frame has had its key. */
int profile_locate(struct profile *profile, const struct unspool_frame *frame,
		   struct unspool_error *error);

/* Returns the node of a list of frames, innermost first. */
int profile_find_node(struct profile *profile, const struct unspool_frame *frames, size_t count,
		      struct unspool_error *error);

/*
 * Adds `samples` samples at a node, whose weight is that of them all. The stack gives the rest; its
 * frames are not looked at. Returns the entry's index. Fails rather than let an event's samples or
 * values pass 64 bits, so no sum within one overflows.
 */
int profile_add(struct profile *profile, uint32_t node, const struct unspool_stack *stack,
		uint64_t samples, profile_weight weight, struct unspool_error *error);

/* Of any node but the root. */
static inline const struct profile_location *profile_location_at(const struct profile *profile,
								 uint32_t node)
{
	return &profile->locations.items[profile->tree.nodes.items[node].label];
}

/* What an entry counts for, in what unit_value_name calls its event's unit. */
uint64_t profile_value(const struct profile *profile, const struct profile_entry *entry);

/* The module that tells a function from others of its name: a path, or a word in brackets. */
const char *profile_module_name(const struct profile *profile,
				const struct profile_location *location);

void profile_free(struct profile *profile);

#endif
