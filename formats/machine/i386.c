#include "formats/machine/i386.h"

#include "formats/machine/machine.h"

#define SKIP NO_REGISTER

/* struct user_regs_struct */
static const uint8_t elf_order[] = {EBX,  ECX,	EDX,  ESI,  EDI, EBP,  EAX,  SKIP,
				    SKIP, SKIP, SKIP, SKIP, EIP, SKIP, SKIP, ESP};
/* enum perf_event_x86_regs */
static const uint8_t perf_order[] = {EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP};
/* struct sigcontext, after its segment registers */
static const uint8_t signal_order[] = {EDI, ESI, EBP, ESP, EBX, EDX, ECX, EAX, SKIP, SKIP, EIP};
static const uint8_t minidump_order[] = {EDI, ESI, EBX, EDX, ECX, EAX, EBP, EIP, SKIP, SKIP, ESP};

const struct machine machine_i386 = {
	.id = EM_386,
	.name = "i386",
	.listed_registers = " eip eax ebx ecx edx esi edi ebp esp eflags orig_eax cs ss ds es fs "
			    "gs fs_base gs_base ",
	.aliases = {"i586", "i686", "x86"},
	.word_size = 4,
	.largest_page = 4 * KIB,
	.pc = EIP,
	.sp = ESP,
	.fp = EBP,
	.link = NO_REGISTER,
	.register_names = {"eax", "ecx", "edx", "ebx", "esp", "ebp", "esi", "edi", "eip"},
	.elf_order = {elf_order, sizeof(elf_order)},
	.perf_order = {perf_order, sizeof(perf_order)},
	.signal_order = {signal_order, sizeof(signal_order)},
	.minidump = {{0, 0}, 156, {minidump_order, sizeof(minidump_order)}},
	.signal_offset = 176,
	.perf_mask = 0xfff,
	.perf_extras = 0xf000, /* the data segment registers */
	.call_push = 4,
	.return_column = EIP,
	.stack_alignment = 16,
	.callee_saved = BIT(EBX) | BIT(EBP) | BIT(ESI) | BIT(EDI),
	.record_end = 8,
	.null_fp_is_root = true,
	.syscall = {.number = EAX,
		    .result = EAX,
		    .arguments = {EBX, ECX, EDX, ESI, EDI, EBP},
		    .clobbers = BIT(EAX),
		    .clone = 120,
		    .clone3 = 435,
		    .exit = 1,
		    .exit_group = 252},
	.vectors = {.first = 21, .count = 8, .size = 16, .note = NT_PRXFPREG, .note_offset = 160},
	.has_x87 = true,
	.relocations = {.pointers = {R_386_RELATIVE, R_386_32},
			.function_slots = {R_386_JMP_SLOT, R_386_GLOB_DAT, R_386_IRELATIVE}},
	.cfi_errs_in_libc = true,
	.padding_bytes = "\x90\xcc\x66\x2e\x8d\x26\x74\x76\xb4\xb6",
};
