/* One call of a function that has DWARF: what the places of its variables are worked out from. */
#ifndef UNWIND_VARIABLES_ACTIVATION_H
#define UNWIND_VARIABLES_ACTIVATION_H

#include "unwind/variables/libdw_file.h"
#include "unwind/variables/thread.h"

/* All zeroes is a new one. */
struct inspector {
	struct live_thread thread;
	struct table files;	/* a module's address -> its struct libdw_file */
	uint64_t finder_number; /* whose modules those are */
	struct table type_names;
	struct table searches;	      /* for call sites: what each found */
	struct arena type_arena;      /* for both */
	unsigned steps;		      /* left for the current variable */
	struct unspool_error failure; /* of the machine, met where only an absence is returned */
};

struct activation {
	struct inspector *inspector;
	size_t index; /* of its native frame */
	const struct live_frame *frame;
	struct module *module;
	struct libdw_file *file;
	Dwarf_Die function;
	int language;
	uint64_t pc, entry; /* in the DWARF; pc is within the call, for a caller */
	uint64_t bias;	    /* add to those to get the process's */
};

/* False if there is no such frame, or no DWARF for its function. */
bool activation_find(struct inspector *inspector, size_t index, struct activation *activation);

/* Where calls of a function that has code lead. */
uint64_t function_entry(Dwarf_Die *function);

/* Whether the frame was stopped at its function's first instruction. */
static inline bool activation_is_at_entry(const struct activation *activation)
{
	return activation->frame->found.exact && activation->pc == activation->entry;
}

/* Whether the function is a copy that the compiler gave other parameters, going by its symbol. */
bool activation_is_clone(const struct activation *activation);

/* False once the current variable has cost too much, as only damaged DWARF makes it. */
static inline bool inspector_step(struct inspector *inspector)
{
	return inspector->steps && inspector->steps--;
}

/* Lets go of all that came from modules. */
void inspector_forget(struct inspector *inspector);

#endif
