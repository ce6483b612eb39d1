/* The code that an entry covers: one pair of addresses, or a list of them. */
#ifndef UNWIND_SYMBOLS_DWARF_EXTENT_H
#define UNWIND_SYMBOLS_DWARF_EXTENT_H

#include "unwind/symbols/dwarf/unit.h"
#include "unwind/symbols/ranges.h"

/* Adds the ranges that the linker kept, with the given value. False if there are none. */
bool dw_add_extent(const struct dw_unit *unit, const struct dw_entry *entry, struct ranges *ranges,
		   uint32_t value);

#endif
