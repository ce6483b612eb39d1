/* x86-64 and i386. */
#include "tests/accuracy/step/cpu.h"

#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/reg.h>
#include <ucontext.h>

#define WORD sizeof(long)

#ifdef __x86_64__
const char cpu_name[] = "x86_64";
const size_t cpu_red_zone = 128;
const uint64_t cpu_sampled_mask = 0xff0fff;
static const uint8_t sampled[] = {RAX, RBX, RCX, RDX, RSI, RDI, RBP, RSP, RIP, EFLAGS,
				  CS,  SS,  R8,	 R9,  R10, R11, R12, R13, R14, R15};
#else
const char cpu_name[] = "i686";
const size_t cpu_red_zone = 0;
const uint64_t cpu_sampled_mask = 0xffff;
static const uint8_t sampled[] = {EAX, EBX, ECX, EDX, ESI, EDI, EBP, UESP,
				  EIP, EFL, CS,	 SS,  DS,  ES,	FS,  GS};
#endif

const unsigned long cpu_address_mask = ~0UL;
const unsigned long cpu_illegal_word = 0x0b0f;

/* Places among those. */
enum {
	FRAME_POINTER = 6,
	STACK_POINTER,
	PROGRAM_COUNTER
};

bool cpu_refresh(struct cpu *cpu)
{
	bool alive = cpu_get_registers(cpu);

	cpu->pc = cpu->registers[sampled[PROGRAM_COUNTER]];
	cpu->sp = cpu->registers[sampled[STACK_POINTER]];
	return alive;
}

static bool is_prefix(uint8_t byte)
{
	return (WORD == 8 && byte >> 4 == 4) ||
	       (byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", byte));
}

enum operation cpu_next_operation(const struct cpu *cpu)
{
	uint64_t bytes = 0;

	cpu_read(cpu, cpu->pc, &bytes, sizeof(bytes));
	while (is_prefix(bytes))
		bytes >>= 8;

	uint8_t opcode = bytes, extension = bytes >> 11 & 7;
	uint16_t pair = bytes;

	/* A call of the next instruction only fetches the pc. */
	if ((opcode == 0xe8 && (uint32_t)(bytes >> 8)) || (opcode == 0xff && extension == 2))
		return OPERATION_CALL;
	/* ld.so's resolver jumps by "ret $12". */
	if (opcode == 0xc3 || (opcode == 0xc2 && WORD == 8))
		return OPERATION_RETURN;
	if (opcode == 0xc2 || (opcode == 0xff && extension == 4))
		return OPERATION_INDIRECT_JUMP;
	return pair == 0x050f || pair == 0x340f || pair == 0x80cd ? OPERATION_SYSTEM_CALL
								  : OPERATION_OTHER;
}

void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT])
{
	for (size_t i = 0; i < sizeof(sampled); i++)
		values[i] = cpu->registers[sampled[i]];
}

struct continuation cpu_return(const struct cpu *cpu)
{
	return (struct continuation){
		.pc = cpu_peek(cpu, cpu->sp), .sp = cpu->sp + WORD, .slot = cpu->sp};
}

unsigned long cpu_slot_of_caller(const struct cpu *cpu, const struct continuation *caller)
{
	(void)caller;
	return cpu->registers[sampled[FRAME_POINTER]] + WORD;
}

struct continuation cpu_interrupted(const struct cpu *cpu)
{
#ifdef __x86_64__
	unsigned long saved = cpu->sp + WORD + offsetof(ucontext_t, uc_mcontext.gregs);
	const size_t pc = REG_RIP, sp = REG_RSP;
#else
	/* The third argument is null unless the handler takes a siginfo_t. */
	unsigned long context = cpu->registers[ECX];
	unsigned long saved =
		context ? context + offsetof(ucontext_t, uc_mcontext.gregs) : cpu->sp + 2 * WORD;
	const size_t pc = REG_EIP, sp = REG_ESP;
#endif

	return (struct continuation){.pc = cpu_peek(cpu, saved + WORD * pc),
				     .sp = cpu_peek(cpu, saved + WORD * sp),
				     .interrupted = true};
}

bool cpu_has_left(const struct cpu *cpu, const struct continuation *call)
{
	return cpu->sp >= call->sp + call->interrupted;
}
