/* A module's DWARF, as libdw reads it. Addresses are the DWARF's own. */
#ifndef UNWIND_VARIABLES_LIBDW_FILE_H
#define UNWIND_VARIABLES_LIBDW_FILE_H

#include "unwind/modules/module.h"
#include "unwind/variables/dies.h"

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

#endif
