#include "unwind/arch/arch.h"

#include <elf.h>

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11,
	R12,
	R13,
	R14,
	R15,
	RIP
};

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
/* struct sigcontext */
static const uint8_t signal_order[] = {R8,  R9,	 R10, R11, R12, R13, R14, R15, RDI,
				       RSI, RBP, RBX, RDX, RAX, RCX, RSP, RIP};

static bool is_32_bit(struct unspool_words registers)
{
	return registers.count > ELF_CS && (uint16_t)word_at(registers, ELF_CS) == USER32_CS;
}

const struct arch arch_x86_64 = {
	.name = "x86_64",
	.machine = EM_X86_64,
	.pc = RIP,
	.sp = RSP,
	.fp = RBP,
	.link = NO_REGISTER,
	.callee_saved = BIT(RBX) | BIT(RBP) | BIT(R12) | BIT(R13) | BIT(R14) | BIT(R15),
	.register_names = {"rax", "rdx", "rcx", "rbx", "rsi", "rdi", "rbp", "rsp", "r8", "r9",
			   "r10", "r11", "r12", "r13", "r14", "r15", "rip"},
	.elf_order = {elf_order, sizeof(elf_order)},
	.perf_order = {perf_order, sizeof(perf_order)},
	.signal_order = {signal_order, sizeof(signal_order)},
	.signal_offset = 40,
	.trampoline = "\x48\xc7\xc0\x0f\0\0\0\x0f\x05", /* mov $SYS_rt_sigreturn, %rax; syscall */
	.trampoline_size = 9,
	.trampoline_last = 7,
	.coroutine_end = {0x48, (char)0x89, (char)0xdc, 0x48}, /* mov %rbx, %rsp */
	.syscall = {.number = RAX,
		    .result = RAX,
		    .second_argument = RSI,
		    .clobbers = BIT(RAX) | BIT(RCX) | BIT(R11),
		    .clone = 56,
		    .clone3 = 435,
		    .exit = 60,
		    .exit_group = 231},
	.decoder = &x86_64_decoder,
	.is_32_bit = is_32_bit,
};
