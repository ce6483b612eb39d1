/* The machine code of an ELF file: its instructions, its functions, and what it imports. */
#ifndef CAPTURE_CODE_CODE_FILE_H
#define CAPTURE_CODE_CODE_FILE_H

#include "capture/code/instruction.h"
#include "formats/elf/frame_table.h"
#include "formats/elf/symbols.h"

struct extent {
	uint64_t start, end;
};

/* All zeroes is a closed one. */
struct code_file {
	const struct elf_image *image;
	struct frame_table frames;
	VECTOR(struct extent) functions; /* that symbols give and frame tables don't, in order */
	struct got got;
};

/* The image must outlive the code. Close that after a failure too. */
int code_open(struct code_file *code, const struct elf_image *image, struct unspool_error *error);
/* Adds the functions that a debug file's symbols give. */
int code_add_symbols(struct code_file *code, const struct elf_image *symbols,
		     struct unspool_error *error);
void code_close(struct code_file *code);

/* Nothing is a valid instruction outside the file's code, or on 32-bit Arm. */
struct decoded code_decode(const struct code_file *code, uint64_t address);

/* The function, or the separate part of one, that holds an address; empty if none is known. */
struct extent code_function_at(const struct code_file *code, uint64_t address);
/* The first that starts after an address; all zeroes if none does. An unsound one is empty. */
struct extent code_next_function(const struct code_file *code, uint64_t address);

/* Whether an exception can make a function go on where no jump leads. */
bool code_has_handlers(const struct code_file *code, uint64_t address);

/* Whether instructions read from `known`, or else from the last start that is, lead there. */
bool code_starts_instruction(const struct code_file *code, uint64_t known, uint64_t address);

/*
 * Whether a function can be read from its start to its end, one instruction after another. If not,
 * it may hold data, and only what its jumps lead to is known to be code.
 */
bool code_is_plain(const struct code_file *code, struct extent function);

/* Whether call frame information shows SP to be below where it was on entry. */
bool code_has_frame(const struct code_file *code, uint64_t address);

/* At most one is set. */
struct callee {
	uint64_t address;
	uint64_t resolver; /* of an IFUNC in this file */
	const char *name;  /* that the loader looks up */
};

/* Where a call or jump leads, past any PLT entry. All zeroes if that isn't fixed. */
struct callee code_callee(const struct code_file *code, const struct decoded *instruction);

static inline bool callee_is_fixed(struct callee callee)
{
	return callee.address || callee.resolver || callee.name;
}

typedef VECTOR(uint64_t) address_list;

/* Appends each function whose address an IFUNC's resolver takes. It isn't safe to run here. */
int code_implementations(const struct code_file *code, struct extent resolver,
			 address_list *functions, struct unspool_error *error);

static inline bool extent_holds(struct extent extent, uint64_t address)
{
	return address >= extent.start && address < extent.end;
}

/* Finds the instructions by which a function can be left, and the places that it returns to. */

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
