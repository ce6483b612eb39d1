/* One call of a function that has DWARF: what the places of its variables are worked out from. */
#ifndef UNWIND_VARIABLES_ACTIVATION_H
#define UNWIND_VARIABLES_ACTIVATION_H

#include "unwind/modules/module.h"
#include "unwind/variables/dies.h"
#include "unwind/variables/thread.h"

/* A module's DWARF, as libdw reads it. Addresses are the DWARF's own. */

struct libdw_file;

/* For a module that has DWARF. If libdw refuses that, the file has no functions. */
int libdw_file_new(const struct module *module, struct libdw_file **file,
		   struct unspool_error *error);
void libdw_file_free(struct libdw_file *file);

/* Returns 1 and the function whose code holds an address, or 0. */
int libdw_file_function(struct libdw_file *file, uint64_t address, Dwarf_Die *function,
			struct unspool_error *error);

/* Returns 1 if it has replaced the declaration of a type by the definition in another unit. */
int libdw_file_define(struct libdw_file *file, Dwarf_Die *type, struct unspool_error *error);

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

/* What a caller's DWARF says that it passed. */

struct call_site {
	struct activation caller;
	Dwarf_Die die;
};

/* False if the frame's return address isn't described, or its function may have been entered again
 * since, by a tail call. */
bool call_site_find(struct activation *callee, struct call_site *site);

/* Whether the site names the function. Otherwise it may have an expression for its target. */
bool call_site_names(struct call_site *site, struct activation *callee);
Dwarf_Attribute *call_site_target(struct call_site *site, Dwarf_Attribute *attribute);

/*
 * The expression, to be evaluated in the caller, for what went in a register or, where `parameter`
 * isn't NULL, for that parameter. NULL if there is none.
 */
Dwarf_Attribute *call_site_value(struct call_site *site, uint64_t number, Dwarf_Die *parameter,
				 Dwarf_Attribute *attribute);

/* The register that an operation names as a location, or UINT64_MAX. */
static inline uint64_t register_named(const Dwarf_Op *step)
{
	if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_reg31)
		return step->atom - DW_OP_reg0;
	return step->atom == DW_OP_regx ? step->number : UINT64_MAX;
}

/*
 * Where a variable is. To the evaluator this adds the operations that need other entries or frames.
 */

/* For an attribute that gives a number, or an address. */
enum absence expression_number(struct activation *activation, Dwarf_Attribute *attribute, int depth,
			       uint64_t *number);

/* Finds the bytes of a variable. */

/* Fills a zeroed value. Some or all of its pieces may be absent, even if the result is not. */
enum absence locate_variable(struct activation *activation, Dwarf_Die *variable,
			     struct value *value);

/* Whether a variable has one place for its whole life, counted from the frame base. */
bool variable_has_slot(Dwarf_Die *variable);

#endif
