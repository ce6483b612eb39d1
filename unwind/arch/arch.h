/* All that the unwinder knows about an architecture. Registers go by their DWARF numbers. */
#ifndef UNWIND_ARCH_ARCH_H
#define UNWIND_ARCH_ARCH_H

#include "formats/base/cursor.h"
#include "formats/recording/event.h"
#include "unwind/arch/instruction.h"

#define REGISTER_COUNT 33
#define NO_REGISTER 0xff

struct registers {
	uint64_t value[REGISTER_COUNT];
	uint64_t known; /* a bit for each */
};

/* The DWARF number of each word of a saved register set, or NO_REGISTER. */
struct register_order {
	const uint8_t *numbers;
	size_t count;
};

struct syscall_abi {
	uint8_t number, result, second_argument; /* registers */
	uint64_t clobbers;
	int32_t clone, clone3, exit, exit_group;
};

struct arch {
	const char *name;
	uint16_t machine;
	uint8_t pc, sp, fp;
	uint8_t link; /* where a call leaves the return address; NO_REGISTER if on the stack */
	uint64_t callee_saved;
	const char *register_names[REGISTER_COUNT];
	struct register_order elf_order, perf_order;

	/* The kernel's signal frame: its registers' order, and their offset from SP on return. */
	struct register_order signal_order;
	uint32_t signal_offset;
	/* The instructions that return from a signal handler, and where the last of them starts. */
	const char *trampoline;
	uint8_t trampoline_size, trampoline_last;
	/* How the C library's code starts that a function given to makecontext returns to. */
	char coroutine_end[4];

	struct syscall_abi syscall;
	const struct decoder *decoder;

	/* Optional. The bits of a return address that are the address, and not a signature. */
	uint64_t (*address_mask)(const struct unspool_sample *sample, uint64_t highest_address);
	/* Optional. Whether registers in the ELF layout are those of a 32-bit program. */
	bool (*is_32_bit)(struct unspool_words registers);
};

extern const struct arch arch_x86_64, arch_aarch64;

/* NULL if the machine isn't supported. */
const struct arch *arch_find(uint16_t machine);

/* A name for any machine that Linux commonly runs on, supported or not. */
const char *arch_machine_name(uint16_t machine);

/* The architecture that can unwind a sample, or NULL. */
const struct arch *arch_of_sample(const struct unspool_sample *sample);

void arch_decode_registers(const struct arch *arch, const struct unspool_registers *raw,
			   struct registers *registers);

#endif
