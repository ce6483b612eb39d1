/*
 * Every uprobe that the triggers need, and what it is for. They come in sets, each of which the
 * kernel takes as one tracepoint: it sets or removes a thousand probes of one as quickly as one.
 */
#ifndef CAPTURE_PROBES_PLAN_H
#define CAPTURE_PROBES_PLAN_H

#include "capture/triggers/binary.h"

struct probed_file {
	struct binary binary;
	struct code_file code; /* closed until probed_file_code */
	int fd;
};

struct planned_probe {
	struct probed_file *file;
	uint64_t offset;
	struct wire_probe wire;
	const struct trigger *trigger; /* of an entry; otherwise NULL */
	const struct probe_site *site; /* likewise */
};

enum set_kind {
	SET_EVENTS,
	SET_ALLOCATORS,
	SET_BORROWED,	  /* in code that others run too, where they may cost too much */
	SET_RETURN_SITES, /* that were found to be missing while recording */
};

struct probe_set {
	enum set_kind kind;
	uint32_t layer;
	VECTOR(struct planned_probe) probes;
	struct table by_place; /* -> index + 1 */
};

/* Set the first member, and zero the rest. */
struct probe_plan {
	const struct options *options;
	VECTOR(struct probed_file *) files;
	VECTOR(struct probe_set *) sets;
	struct table semaphores; /* by place: all of a place's probes must name the same */
};

/* Adds the sites of uprobes, USDT probes and allocators. Free the plan after a failure too. */
int plan_add_entries(struct probe_plan *plan, const trigger_list *triggers,
		     struct unspool_error *error);
void plan_free(struct probe_plan *plan);

/* The plan's own copy of an open binary. It has one for each file, by whatever path. */
int plan_file(struct probe_plan *plan, const struct binary *binary, struct probed_file **file,
	      struct unspool_error *error);
int probed_file_code(struct probed_file *file, const struct code_file **code,
		     struct unspool_error *error);

/* These two give NULL if memory ran out. The second adds a probe without roles if there is none. */
struct probe_set *plan_add_set(struct probe_plan *plan, enum set_kind kind, uint32_t layer);
struct planned_probe *set_add_probe(struct probe_set *set, struct probed_file *file,
				    uint64_t offset);
/* NULL if there is none. A pointer to a probe lasts until the next is added. */
struct planned_probe *set_find_probe(const struct probe_set *set, const struct probed_file *file,
				     uint64_t offset);

/* Adds the probes that see calls end, for every timed entry and allocator that the plan has. */
int plan_add_returns(struct probe_plan *plan, struct unspool_error *error);

/* Adds the place at an address in a process, unless the layer has it or it can't be probed. */
int plan_add_return_site(struct probe_plan *plan, struct probe_set *set, uint32_t pid,
			 uint64_t address, struct unspool_error *error);

/* For a function with an exit that has no probe. */
static inline void probe_give_up_exits(struct planned_probe *entry)
{
	entry->wire.roles |= WIRE_JUMPS | WIRE_IS_UNFOLLOWED;
	entry->wire.roles &= ~(WIRE_COMPUTED | WIRE_LOOPS);
}

static inline uint64_t place_key(const struct probed_file *file, uint64_t offset)
{
	return (uint64_t)file->fd << 40 ^ offset;
}

#endif
