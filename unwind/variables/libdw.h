/* The functions of libdw that variables are read with. */
#ifndef UNWIND_VARIABLES_LIBDW_H
#define UNWIND_VARIABLES_LIBDW_H

#include "formats/base/loaded.h"

#include <elfutils/libdw.h>

/* clang-format off */
#define LIBDW_FUNCTIONS(F) \
	F(dwarf_attr) F(dwarf_attr_integrate) F(dwarf_begin_elf) F(dwarf_bytesize) \
	F(dwarf_child) F(dwarf_diecu) F(dwarf_diename) F(dwarf_end) F(dwarf_entry_breakpoints) \
	F(dwarf_entrypc) F(dwarf_formaddr) F(dwarf_formblock) F(dwarf_formflag) \
	F(dwarf_formref_die) F(dwarf_formstring) F(dwarf_formudata) F(dwarf_get_units) \
	F(dwarf_getlocation) F(dwarf_getlocation_addr) F(dwarf_getlocation_attr) \
	F(dwarf_getlocation_die) F(dwarf_getlocation_implicit_value) F(dwarf_hasattr) \
	F(dwarf_haschildren) F(dwarf_haspc) F(dwarf_peel_type) F(dwarf_ranges) F(dwarf_setalt) \
	F(dwarf_siblingof) F(dwarf_srclang) F(dwarf_tag)
/* clang-format on */

/* Set by libdw_load. */
extern struct libdw_functions {
	LIBDW_FUNCTIONS(LOADED_MEMBER)
} libdw;

int libdw_load(struct unspool_error *error);

#endif
