#include "formats/machine/numbers.h"
#include "formats/machine/registers.h"

#define SKIP NO_REGISTER
#define ELF_CS 17
#define USER32_CS 0x23

/* struct pt_regs */
static const uint8_t elf_order[] = {R15, R14, R13, R12, RBP, RBX,  R11, R10,  R9,   R8,
				    RAX, RCX, RDX, RSI, RDI, SKIP, RIP, SKIP, SKIP, RSP};
/* enum perf_event_x86_regs */
static const uint8_t perf_order[] = {RAX, RBX,	RCX,  RDX,  RSI,  RDI,	RBP,  RSP,
				     RIP, SKIP, SKIP, SKIP, SKIP, SKIP, SKIP, SKIP,
				     R8,  R9,	R10,  R11,  R12,  R13,	R14,  R15};
static const uint8_t compat_elf_order[] = {SKIP, SKIP, SKIP, SKIP, EBP,	 EBX, SKIP,
					   SKIP, SKIP, SKIP, EAX,  ECX,	 EDX, ESI,
					   EDI,	 SKIP, EIP,  SKIP, SKIP, ESP};
static const uint8_t i386_perf_order[] = {EAX, EBX, ECX, EDX, ESI, EDI, EBP, ESP, EIP};
/* struct sigcontext */
static const uint8_t signal_order[] = {R8,  R9,	 R10, R11, R12, R13, R14, R15, RDI,
				       RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP};
static const uint8_t minidump_order[] = {RAX, RCX, RDX, RBX, RSP, RBP, RSI, RDI, R8,
					 R9,  R10, R11, R12, R13, R14, R15, RIP};
static const uint8_t arguments[] = {RDI, RSI, RDX, RCX, R8, R9};

static bool is_32_bit(struct unspool_words registers)
{
	return registers.count > ELF_CS && (uint16_t)word_at(registers, ELF_CS) == USER32_CS;
}

const struct machine machine_x86_64 = {
	.id = EM_X86_64,
	.name = "x86_64",
	.listed_registers = " rip rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 "
			    "rflags eflags orig_rax cs ss ds es fs gs fs_base gs_base ",
	.word_size = 8,
	.largest_page = 4 * KIB,
	.pc = RIP,
	.sp = RSP,
	.fp = RBP,
	.link = NO_REGISTER,
	.register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9",
			   "r10", "r11", "r12", "r13", "r14", "r15", "rip"},
	.elf_order = {elf_order, sizeof(elf_order)},
	.perf_order = {perf_order, sizeof(perf_order)},
	.signal_order = {signal_order, sizeof(signal_order)},
	.compat = {&machine_i386,
		   {compat_elf_order, sizeof(compat_elf_order)},
		   {i386_perf_order, sizeof(i386_perf_order)}},
	.minidump = {{9, 9}, 120, {minidump_order, sizeof(minidump_order)}},
	.thread_pointer_word = 21, /* fs_base */
	.signal_offset = 40,
	.perf_mask = 0xff0fff,
	.perf_extras = 0xf000, /* the data segment registers, which the kernel refuses */
	.call_push = 8,
	.return_column = RIP,
	.stack_alignment = 16,
	.red_zone = 128,
	.callee_saved = BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
	.arguments = {arguments, sizeof(arguments)},
	.record_end = 16,
	.null_fp_is_root = true,
	.syscall = {.number = RAX,
		    .result = RAX,
		    .arguments = {RDI, RSI, RDX, R10, R8, R9},
		    .clobbers = BIT(RAX) | BIT(RCX) | BIT(R11),
		    .clone = 56,
		    .clone3 = 435,
		    .exit = 60,
		    .exit_group = 231},
	.vectors = {.first = 17, .count = 16, .size = 16, .note = NT_PRFPREG, .note_offset = 160},
	.has_x87 = true,
	.relocations = {.pointers = {R_X86_64_RELATIVE, R_X86_64_64},
			.function_slots = {R_X86_64_JUMP_SLOT, R_X86_64_GLOB_DAT,
					   R_X86_64_IRELATIVE}},
	.padding_bytes = "\x90\xcc\x66\x2e\x0f\x1f\x40\x44\x80\x84",
	.is_32_bit = is_32_bit,
};

/* struct user_regs_struct */
static const uint8_t i386_elf_order[] = {EBX,  ECX,  EDX,  ESI,	 EDI, EBP,  EAX,  SKIP,
					 SKIP, SKIP, SKIP, SKIP, EIP, SKIP, SKIP, ESP};
/* struct sigcontext, after its segment registers */
static const uint8_t i386_signal_order[] = {EDI, ESI, EBP,  ESP,  EBX, EDX,
					    ECX, EAX, SKIP, SKIP, EIP};
static const uint8_t i386_minidump_order[] = {EDI, ESI, EBX,  EDX,  ECX, EAX,
					      EBP, EIP, SKIP, SKIP, ESP};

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
	.elf_order = {i386_elf_order, sizeof(i386_elf_order)},
	.perf_order = {i386_perf_order, sizeof(i386_perf_order)},
	.signal_order = {i386_signal_order, sizeof(i386_signal_order)},
	.minidump = {{0, 0}, 156, {i386_minidump_order, sizeof(i386_minidump_order)}},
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
