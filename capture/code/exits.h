/* Finds the instructions by which a function can be left, and the places that it returns to. */
#ifndef CAPTURE_CODE_EXITS_H
#define CAPTURE_CODE_EXITS_H

#include "capture/code/code_file.h"

enum exit_kind {
	EXIT_RETURN,
	EXIT_TAIL_CALL,
	EXIT_COMPUTED, /* a tail call, unless it leads into `part` */
	EXIT_LOOP,     /* no exit, but a jump back to the entry, which then starts no new call */
};

struct function_exit {
	enum exit_kind kind;
	struct decoded instruction;
	struct callee callee; /* of a tail call */
	struct extent part;   /* of the function, which holds the instruction; empty if unknown */
};

struct function_exits {
	VECTOR(struct function_exit) list; /* the caller frees it */
	bool is_partial; /* there may be others, in code that can't be told from data */
};

/*
 * Takes in the parts that a compiler has put elsewhere, and the code that handles exceptions.
 * `has_frame` says that a runtime's compiler made the function, with a frame that lasts until it
 * returns.
 */
int code_find_exits(const struct code_file *code, uint64_t entry, bool has_frame,
		    struct function_exits *exits, struct unspool_error *error);

/* Is asked about each call. The callee is all zeroes if it isn't fixed. */
typedef bool callee_filter(const void *context, struct callee callee);

/* Appends the start of each function that jumps to a callee that is wanted. */
int code_find_tail_callers(const struct code_file *code, callee_filter *is_wanted,
			   const void *context, address_list *functions,
			   struct unspool_error *error);

/* Appends the address after each call that is wanted. Stops once there are more than `limit`. */
int code_find_return_sites(const struct code_file *code, callee_filter *is_wanted,
			   const void *context, size_t limit, address_list *sites,
			   struct unspool_error *error);

/*
 * Appends the instructions by which a caller could come to a return site with another result: jumps
 * to it, and its call if that is through a pointer. Returns whether all of them can be probed.
 */
int code_find_bypasses(const struct code_file *code, uint64_t site, address_list *bypasses,
		       struct unspool_error *error);

#endif
