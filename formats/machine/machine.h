/*
 * What both programs know of a kind of processor and its Linux ABI. Registers go by their DWARF
 * numbers. docs/architecture.md has the checklist for adding a machine.
 */
#ifndef FORMATS_MACHINE_MACHINE_H
#define FORMATS_MACHINE_MACHINE_H

#include "formats/base/common.h"
#include "formats/types.h"

#include <elf.h>

#define REGISTER_COUNT 33
#define NO_REGISTER 0xff

struct register_list {
	const uint8_t *numbers;
	size_t count;
};

struct syscall_abi {
	uint8_t number, result, arguments[6]; /* registers */
	uint64_t clobbers;
	int32_t clone, clone3, exit, exit_group;
};

/* Each has 16 bytes. */
struct vector_registers {
	uint8_t first, count;  /* of their numbers */
	uint16_t note_offset;  /* of the first, in NT_PRFPREG */
	uint32_t callee_saved; /* a bit for each, from the first */
	uint8_t saved_size;    /* the bytes that those keep */
};

struct minidump_layout {
	uint16_t processors[2];	    /* the numbers that stand for the machine */
	uint16_t offset;	    /* of the registers, in a thread's context */
	struct register_list order; /* each from 0 up, once */
};

/* Types of relocations. */
struct relocation_types {
	uint32_t pointers[2];	    /* that only move a pointer, and name nothing */
	uint32_t function_slots[3]; /* that fill a slot which a PLT entry jumps through */
};

/* One that can't be unwound has only the first group of members. */
struct machine {
	uint16_t id; /* EM_X86_64, ... */
	const char *name;
	/* The registers that debuggers list, with a space on both sides of each; the pc is first.
	 */
	const char *listed_registers;

	const char *aliases[2]; /* other starts of what uname calls it */
	uint8_t word_size;
	uint32_t largest_page;

	uint8_t pc, sp, fp;
	uint8_t link; /* where a call leaves the return address, or NO_REGISTER */
	const char *register_names[REGISTER_COUNT];
	/* The register in each word of a saved set, or NO_REGISTER. */
	struct register_list elf_order, perf_order, signal_order;
	struct minidump_layout minidump;
	uint8_t thread_pointer_word; /* in a core's registers, or 0 if a note of its own has it */
	uint32_t signal_offset;	     /* of signal_order, from SP as a signal handler returns */
	/* The PERF_REG_* to ask for, and those that other recorders may add. */
	uint64_t perf_mask, perf_extras;

	uint8_t call_push;     /* the bytes by which a call moves SP, for its return address */
	uint8_t return_column; /* in call frame information */
	uint8_t stack_alignment;
	uint64_t callee_saved;
	struct register_list arguments;
	/* A frame record is the caller's FP and then the return address. */
	uint8_t record_end;	/* from where FP points */
	bool record_may_be_low; /* so that its end doesn't tell the caller's SP */
	struct syscall_abi syscall;
	struct vector_registers vectors;
	bool has_x87; /* whose numbers long double holds */

	struct relocation_types relocations;
	const char *padding_bytes; /* of which, with zeroes, the gaps between functions are made */
	bool cfi_may_skip_steps;   /* some compilers describe a function only at its calls */

	/* Optional. The bits of a return address that are the address, and not a signature. */
	uint64_t (*address_mask)(const struct unspool_sample *sample, uint64_t highest_address);
	/* Optional. Whether registers in the ELF layout are those of a 32-bit program. */
	bool (*is_32_bit)(struct unspool_words registers);
};

extern const struct machine machine_x86_64, machine_aarch64;

#if defined(__x86_64__)
#define HOST_MACHINE (&machine_x86_64)
#elif defined(__aarch64__)
#define HOST_MACHINE (&machine_aarch64)
#else
#error "the host must be x86-64 or aarch64"
#endif

/* Each machine that Linux commonly runs on, and then NULL. */
const struct machine *machine_at(size_t index);

/* These three give NULL unless the machine can be unwound. The last is for what uname says. */
const struct machine *machine_find(uint16_t id);
const struct machine *machine_of_sample(const struct unspool_sample *sample);
const struct machine *machine_named(const char *name);

/* "unknown" if it is in no row. */
const char *machine_name(uint16_t id);

/* The link register's bit in a set of registers; 0 if there is no such register. */
static inline uint64_t machine_link_bit(const struct machine *machine)
{
	return machine->link == NO_REGISTER ? 0 : BIT(machine->link);
}

#endif
