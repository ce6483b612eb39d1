/* The functions and inlined calls of one unit, by address. A function is read once it is hit. */
#ifndef UNWIND_SYMBOLS_DWARF_SCOPES_H
#define UNWIND_SYMBOLS_DWARF_SCOPES_H

#include "unwind/symbols/dwarf/unit.h"

struct dw_scope {
	const uint8_t *entry;
	const char *name; /* see dw_scope_name */
	uint32_t caller;  /* 1 + the index of the scope that this is inlined into, or 0 */
	uint32_t call_file, call_line;
	uint32_t start_line; /* set by dw_scope_name */
};

/* Those among some entries. */
struct dw_scopes {
	struct dw_unit *unit; /* NULL until they are read */
	VECTOR(struct dw_scope) list;
	struct ranges ranges;
};

struct dw_function {
	struct cursor entries;	  /* its own, and its children */
	struct dw_scopes *scopes; /* NULL until it is hit */
};

struct dw_outline {
	struct dw_unit *unit;
	VECTOR(struct dw_function) functions;
	struct ranges ranges;
	struct dw_scopes all; /* for a function that lies inside a type or another function */
};

void dw_outline_read(struct dw_outline *outline, struct dw_unit *unit);
void dw_outline_free(struct dw_outline *outline);

/* The innermost scope at an address, with those that it is among; or NULL. */
struct dw_scope *dw_outline_find(struct dw_outline *outline, uint64_t address,
				 const struct dw_scopes **scopes);
/* The linkage name, or else the plain one, or else NULL. */
const char *dw_scope_name(const struct dw_scopes *scopes, struct dw_scope *scope);

static inline struct dw_scope *dw_scope_caller(const struct dw_scopes *scopes,
					       const struct dw_scope *scope)
{
	return scope->caller ? &scopes->list.items[scope->caller - 1] : NULL;
}

#endif
