/*
 * What both programs know of a kind of processor and its Linux ABI. Registers go by their DWARF
 * numbers. Get a machine from machine_find or machine_of_sample, and ask it rather than its ID.
 *
 * To add one, define a struct machine in a file here, declare it below, give it a row in machine.c,
 * and name any registers that code needs in numbers.h. It then needs a struct arch to be unwound;
 * docs/architecture.md has the whole checklist.
 */
#ifndef FORMATS_MACHINE_MACHINE_H
#define FORMATS_MACHINE_MACHINE_H

#include "formats/base/common.h"
#include "formats/types.h"

#include <elf.h>

/* After the general registers comes the length of scalable vectors, whatever DWARF calls it. */
#define VECTOR_LENGTH 33
#define REGISTER_COUNT 34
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

/* Those that hold floating-point numbers. */
struct vector_registers {
	uint16_t first; /* of their numbers */
	uint8_t count, size;
	uint8_t first_half;    /* where the halves of each have numbers too; or 0 */
	uint32_t note;	       /* that has them in a core */
	uint16_t note_offset;  /* of the first */
	uint32_t callee_saved; /* a bit for each, from the first */
	uint8_t saved_size;    /* the bytes that those keep */
};

/* All zeroes if the machine has no scalable vectors. */
struct vector_length {
	uint16_t number; /* in DWARF expressions */
	uint8_t unit;	 /* in bytes */
	uint32_t note;	 /* that has it in a core, in bytes */
	uint8_t note_offset;
	uint8_t perf_number; /* or 0 */
};

/* The 32-bit machine whose programs a 64-bit kernel also runs, and where their registers go. */
struct compat_abi {
	const struct machine *machine;
	struct register_list elf_order, perf_order;
};

struct minidump_layout {
	uint16_t processors[2];	    /* the numbers that stand for the machine, or one twice */
	uint16_t offset;	    /* of the registers, in a thread's context */
	struct register_list order; /* in words of the machine */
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
	/* The registers that debuggers list, with a space on both sides of each. */
	const char *listed_registers;
	uint8_t pc_word; /* in a 64-bit core's registers, if there is no elf_order; or 0 */

	const char *aliases[3]; /* other starts of what uname calls it */
	uint8_t word_size;
	uint32_t largest_page;

	uint8_t pc, sp, fp;
	uint8_t link; /* where a call leaves the return address, or NO_REGISTER */
	const char *register_names[REGISTER_COUNT], *other_names[REGISTER_COUNT];
	/* The register in each word of a saved set, or NO_REGISTER. */
	struct register_list elf_order, perf_order, signal_order;
	struct compat_abi compat;
	struct minidump_layout minidump;
	uint8_t thread_pointer_word; /* in a core's registers, or 0 if a note of its own has it */
	uint32_t signal_offset;	     /* of signal_order, from SP as an SA_SIGINFO handler returns */
	/* The PERF_REG_* to ask for, and those that other recorders may add. */
	uint64_t perf_mask, perf_extras;

	uint8_t call_push;     /* the bytes by which a call moves SP, for its return address */
	uint8_t return_column; /* in call frame information */
	uint8_t stack_alignment;
	uint8_t red_zone;  /* the bytes below SP that may be in use */
	uint8_t thumb_bit; /* set in a code address that is in the second instruction set; or 0 */
	uint64_t callee_saved;
	struct register_list arguments;
	/* A frame record is the caller's FP and then the return address. */
	uint8_t record_end;	/* from where FP points */
	bool record_may_be_low; /* so that its end doesn't tell the caller's SP */
	bool null_fp_is_root;	/* start-up code, and nothing else, clears FP unsaved */
	struct syscall_abi syscall;
	struct vector_registers vectors;
	struct vector_length vector_length;
	bool has_x87; /* whose numbers long double holds */

	struct relocation_types relocations;
	const char *padding_bytes; /* of which, with zeroes, the gaps between functions are made */
	bool cfi_may_skip_steps;   /* some compilers describe a function only at its calls */
	bool cfi_errs_in_libc;	   /* whose assembly is described wrongly between calls */

	/* Optional. The bits of a return address that are the address, and not a signature. */
	uint64_t (*address_mask)(const struct unspool_sample *sample, uint64_t highest_address);
	/* Optional. Whether registers in the ELF layout are those of a 32-bit program. */
	bool (*is_32_bit)(struct unspool_words registers);
};

extern const struct machine machine_x86_64, machine_i386, machine_aarch64, machine_arm,
	machine_riscv64;

#if defined(__x86_64__)
#define HOST_MACHINE (&machine_x86_64)
#elif defined(__aarch64__)
#define HOST_MACHINE (&machine_aarch64)
#elif defined(__i386__)
#define HOST_MACHINE (&machine_i386)
#elif defined(__arm__)
#define HOST_MACHINE (&machine_arm)
#elif defined(__riscv) && __riscv_xlen == 64
#define HOST_MACHINE (&machine_riscv64)
#else
#error "the host must be x86-64, i386, aarch64, 32-bit Arm or riscv64"
#endif

/* Each machine that Linux commonly runs on, and then NULL. */
const struct machine *machine_at(size_t index);

#define MACHINE_NAMES "x86_64, i386, aarch64, arm and riscv64"

/*
 * These three give NULL unless the machine can be unwound. A sample's is that of its process, which
 * may be a 32-bit one under a 64-bit kernel. The last is for what uname says.
 */
const struct machine *machine_find(uint16_t id);
const struct machine *machine_of_sample(const struct unspool_sample *sample);
const struct machine *machine_named(const char *name);

/* NULL if it is in no row. */
const struct machine *machine_row(uint16_t id);
/* "unknown" if it is in no row. */
const char *machine_name(uint16_t id);

/* The register that a number in a DWARF expression stands for, or NO_REGISTER. */
static inline uint8_t machine_register(const struct machine *machine, uint64_t number)
{
	if (number < VECTOR_LENGTH)
		return (uint8_t)number;
	return number == machine->vector_length.number ? VECTOR_LENGTH : NO_REGISTER;
}

/* The bits that an address or a register has. */
static inline uint64_t machine_word_mask(const struct machine *machine)
{
	return UINT64_MAX >> (64 - 8 * machine->word_size);
}

/* The link register's bit in a set of registers; 0 if there is no such register. */
static inline uint64_t machine_link_bit(const struct machine *machine)
{
	return machine->link == NO_REGISTER ? 0 : BIT(machine->link);
}

#endif
