/* The kernel can't step RISC-V. Jumps are emulated, and other instructions run to a breakpoint. */
#include "tests/accuracy/step/cpu.h"

#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum {
	PC,
	LINK,
	SP
};

#define ECALL 0x73
#define BREAKPOINT 0x9002

const char cpu_name[] = "riscv64";
const size_t cpu_red_zone = 0;
const uint64_t cpu_sampled_mask = 0xffffffff;
const unsigned long cpu_address_mask = ~0UL;
const unsigned long cpu_illegal_word = 0;

struct jump {
	unsigned link, base; /* registers; without a base, the distance is from the pc */
	long distance;
	unsigned test, left, right; /* a branch's function and operands */
};

static unsigned size_of(uint32_t word)
{
	return (word & 3) == 3 ? 4 : 2;
}

/* Takes a word's bits from `top` down, and puts them at these places. The first is the sign. */
static long gather(uint32_t word, unsigned top, const char *places)
{
	long value = 0;

	for (size_t i = 0; places[i]; i++)
		if (places[i] != '.' && word >> (top - i) & 1)
			value += (i ? 1L : -1L) * (1L << (places[i] - 'a'));
	return value;
}

static bool read_jump(uint32_t word, struct jump *jump)
{
	unsigned to = word >> 7 & 31, from = word >> 15 & 31;

	*jump = (struct jump){0};
	if ((word & 0x7f) == 0x6f)
		*jump = (struct jump){to, .distance = gather(word, 31, "ukjihgfedcbltsrqponm")};
	else if ((word & 0x7f) == 0x67)
		*jump = (struct jump){to, from, .distance = (int32_t)word >> 20};
	else if ((word & 0x7f) == 0x63)
		*jump = (struct jump){0,
				      0,
				      gather(word, 31, "mkjihgf.............edcbl"),
				      word >> 12 & 7,
				      from,
				      word >> 20 & 31};
	else if ((word & 0xe003) == 0xa001)
		jump->distance = gather(word, 12, "lejikghdcbf");
	else if ((word & 0xc003) == 0xc001)
		*jump = (struct jump){
			0, 0, gather(word, 12, "ied...hgcbf"), word >> 13 & 1, 8 + (to & 7), 0};
	else if ((word & 0xe07f) == 0x8002 && to)
		*jump = (struct jump){.link = word >> 12 & 1, .base = to};
	else
		return false;
	return true;
}

static enum operation operation_of(uint32_t word)
{
	struct jump jump;

	if (word == ECALL)
		return OPERATION_SYSTEM_CALL;
	if ((word & 0xf000007f) == 0x1000002f)
		return OPERATION_EXCLUSIVE;
	if (!read_jump(word, &jump))
		return OPERATION_OTHER;
	if (jump.link == LINK)
		return OPERATION_CALL;
	return jump.base == LINK ? OPERATION_RETURN
	       : jump.base	 ? OPERATION_INDIRECT_JUMP
				 : OPERATION_OTHER;
}

enum operation cpu_next_operation(const struct cpu *cpu)
{
	return operation_of(cpu_peek(cpu, cpu->pc));
}

bool cpu_refresh(struct cpu *cpu)
{
	bool alive = cpu_get_registers(cpu);

	cpu->pc = cpu->registers[PC];
	cpu->sp = cpu->registers[SP];
	return alive;
}

void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT])
{
	memcpy(values, cpu->registers, 32 * sizeof(*values));
}

struct continuation cpu_return(const struct cpu *cpu)
{
	return (struct continuation){.pc = cpu->registers[LINK], .sp = cpu->sp};
}

unsigned long cpu_slot_of_caller(const struct cpu *cpu, const struct continuation *caller)
{
	(void)cpu;
	return caller->sp - 8;
}

struct continuation cpu_interrupted(const struct cpu *cpu)
{
	unsigned long saved = cpu->sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);

	return (struct continuation){.pc = cpu_peek(cpu, saved),
				     .sp = cpu_peek(cpu, saved + SP * sizeof(long)),
				     .interrupted = true};
}

static unsigned long value_of(const struct cpu *cpu, unsigned number)
{
	return number ? cpu->registers[number] : 0;
}

static bool is_taken(const struct cpu *cpu, const struct jump *jump)
{
	unsigned long a = value_of(cpu, jump->left), b = value_of(cpu, jump->right);

	return (jump->test < 2	 ? a == b
		: jump->test < 6 ? (long)a < (long)b
				 : a < b) != (jump->test & 1);
}

bool cpu_emulate(struct cpu *cpu)
{
	uint32_t word = cpu_peek(cpu, cpu->pc);
	unsigned long next = cpu->pc + size_of(word), result = next;
	unsigned target = word >> 7 & 31;
	struct jump jump;

	if (read_jump(word, &jump)) {
		if (is_taken(cpu, &jump))
			next = (jump.base ? value_of(cpu, jump.base) : cpu->pc) + jump.distance;
		target = jump.link;
	} else if (cpu->next == OPERATION_EXCLUSIVE) {
		unsigned long address = value_of(cpu, word >> 15 & 31);
		size_t size = 1 << (word >> 12 & 3);

		if (!(word >> 27 & 1)) {
			cpu_load_exclusive(cpu, address, size);
			return false;
		}
		result = !cpu_store_exclusive(cpu, address, value_of(cpu, word >> 20 & 31), size);
	} else {
		return false;
	}
	if (target)
		cpu->registers[target] = result;
	cpu->pc = cpu->registers[PC] = next;
	cpu_set_registers(cpu);
	return true;
}

static unsigned long end_of_run(const struct cpu *cpu, cpu_knows *knows)
{
	uint8_t code[128] = {0};
	size_t at = 0, size = cpu_read(cpu, cpu->pc, code, sizeof(code) - sizeof(uint32_t));
	uint32_t word;

	memcpy(&word, code, sizeof(word));
	do {
		at += size_of(word);
		memcpy(&word, code + at, sizeof(word));
	} while (at + sizeof(word) <= size && knows(cpu->pc + at) && !operation_of(word) &&
		 !read_jump(word, &(struct jump){0}));
	return cpu->pc + at;
}

/* No other thread runs while a breakpoint is in. A pending SIGSTOP halts a handler at its start. */
void cpu_step(struct cpu *cpu, int signal, cpu_knows *knows)
{
	struct __ptrace_syscall_info call;

	if (signal) {
		tgkill(cpu->pid, cpu->tid, SIGSTOP);
		ptrace(PTRACE_CONT, cpu->tid, 0, (long)signal);
		return;
	}
	if (cpu->next == OPERATION_SYSTEM_CALL) {
		ptrace(PTRACE_GET_SYSCALL_INFO, cpu->tid, sizeof(call), &call);
		ptrace(PTRACE_SYSCALL, cpu->tid, 0, 0);
		if (call.instruction_pointer == cpu->pc && waitpid(cpu->tid, NULL, __WALL) > 0)
			ptrace(PTRACE_SYSCALL, cpu->tid, 0, 0);
		return;
	}

	unsigned long end = end_of_run(cpu, knows), original = cpu_peek(cpu, end);

	ptrace(PTRACE_POKETEXT, cpu->tid, end, (original & ~0xffffUL) | BREAKPOINT);
	ptrace(PTRACE_CONT, cpu->tid, 0, 0);
	waitid(P_PID, cpu->tid, &(siginfo_t){0}, WSTOPPED | WEXITED | WNOWAIT | __WALL);
	ptrace(PTRACE_POKETEXT, cpu->tid, end, original);
}
