/* The units of .debug_info, and the meaning of values within one. */
#ifndef UNWIND_SYMBOLS_DWARF_UNIT_H
#define UNWIND_SYMBOLS_DWARF_UNIT_H

#include "unwind/symbols/dwarf/entry.h"
#include "unwind/symbols/ranges.h"

/* Fills file->units with all but type units, in order, if that has not been done. */
void dw_list_units(struct dw_file *file);
/* Reads the first entry, on which the meaning of the unit's values depends. */
bool dw_open_unit(struct dw_unit *unit, struct dw_entry *root);

/* NULL if absent or empty. */
const char *dw_string(const struct dw_unit *unit, struct dw_value value);
bool dw_is_address(struct dw_value value);
/* These give 0 if it is absent. */
uint64_t dw_address(const struct dw_unit *unit, struct dw_value value);
uint64_t dw_indexed_address(const struct dw_unit *unit, uint64_t index);

/* Returns the open unit that a reference leads to, with `entry` at its target, or NULL. */
struct dw_unit *dw_follow(struct dw_unit *unit, struct dw_value reference, struct cursor *entry);

/* The code that an entry covers: one pair of addresses, or a list of them. */

/* Adds the ranges that the linker kept, with the given value. False if there are none. */
bool dw_add_extent(const struct dw_unit *unit, const struct dw_entry *entry, struct ranges *ranges,
		   uint32_t value);

#endif
