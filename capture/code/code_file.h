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

#endif
