/* What a caller's DWARF says that it passed. */
#ifndef UNWIND_VARIABLES_CALL_SITE_H
#define UNWIND_VARIABLES_CALL_SITE_H

#include "unwind/variables/activation.h"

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

#endif
