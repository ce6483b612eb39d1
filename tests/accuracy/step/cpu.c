#include "tests/accuracy/step/cpu.h"

#include <elf.h>
#include <err.h>
#include <signal.h>
#include <stddef.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <ucontext.h>

static bool transfer_registers(struct cpu *cpu, int request)
{
	struct iovec all = {&cpu->registers, sizeof(cpu->registers)};

	return ptrace(request, cpu->tid, NT_PRSTATUS, &all) == 0;
}

uint64_t cpu_peek(const struct cpu *cpu, uint64_t address)
{
	return ptrace(PTRACE_PEEKDATA, cpu->tid, address, 0);
}

uint64_t cpu_peek_code_address(const struct cpu *cpu, uint64_t address)
{
	return cpu_peek(cpu, address) << 16 >> 16;
}

#if defined(__x86_64__)

const char cpu_name[] = "x86_64";
const size_t cpu_red_zone = 128;
const uint64_t cpu_sampled_mask = 0xff0fff;

bool cpu_refresh(struct cpu *cpu)
{
	bool alive = transfer_registers(cpu, PTRACE_GETREGSET);

	cpu->pc = cpu->registers.rip;
	cpu->sp = cpu->registers.rsp;
	return alive;
}

static bool is_prefix(uint8_t byte)
{
	return byte >> 4 == 4 || (byte && strchr("\x26\x2e\x36\x3e\x64\x65\x66\x67\xf2\xf3", byte));
}

enum operation cpu_next_operation(const struct cpu *cpu)
{
	uint64_t bytes = cpu_peek(cpu, cpu->pc);

	while (is_prefix(bytes))
		bytes >>= 8;

	uint8_t opcode = bytes, extension = bytes >> 11 & 7;

	if (opcode == 0xe8 || (opcode == 0xff && extension == 2))
		return OPERATION_CALL;
	if (opcode == 0xc2 || opcode == 0xc3)
		return OPERATION_RETURN;
	if (opcode == 0xff && extension == 4)
		return OPERATION_INDIRECT_JUMP;
	return (uint16_t)bytes == 0x050f ? OPERATION_SYSTEM_CALL : OPERATION_OTHER;
}

void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT])
{
	const struct user_regs_struct *r = &cpu->registers;
	const uint64_t ordered[] = {r->rax, r->rbx, r->rcx,    r->rdx, r->rsi, r->rdi, r->rbp,
				    r->rsp, r->rip, r->eflags, r->cs,  r->ss,  r->r8,  r->r9,
				    r->r10, r->r11, r->r12,    r->r13, r->r14, r->r15};

	memcpy(values, ordered, sizeof(ordered));
}

struct continuation cpu_return(const struct cpu *cpu)
{
	return (struct continuation){
		.pc = cpu_peek(cpu, cpu->sp), .sp = cpu->sp + 8, .slot = cpu->sp};
}

uint64_t cpu_slot_of_caller(const struct cpu *cpu)
{
	return cpu->registers.rbp + 8;
}

struct continuation cpu_interrupted(const struct cpu *cpu)
{
	uint64_t saved = cpu->sp + 8 + offsetof(ucontext_t, uc_mcontext.gregs);

	return (struct continuation){.pc = cpu_peek(cpu, saved + 8 * REG_RIP),
				     .sp = cpu_peek(cpu, saved + 8 * REG_RSP),
				     .interrupted = true};
}

bool cpu_has_left(const struct cpu *cpu, const struct continuation *call)
{
	return cpu->sp >= call->sp + call->interrupted;
}

bool cpu_emulate(struct cpu *cpu)
{
	errx(1, "no instruction needs emulation, yet that at %#lx asks for it", cpu->pc);
}

#elif defined(__aarch64__)

const char cpu_name[] = "aarch64";
const size_t cpu_red_zone = 16;
const uint64_t cpu_sampled_mask = 0x1ffffffff;

bool cpu_refresh(struct cpu *cpu)
{
	bool alive = transfer_registers(cpu, PTRACE_GETREGSET);

	cpu->pc = cpu->registers.pc;
	cpu->sp = cpu->registers.sp;
	return alive;
}

enum operation cpu_next_operation(const struct cpu *cpu)
{
	uint32_t word = cpu_peek(cpu, cpu->pc);

	if (word >> 26 == 0x25 || (word & 0xfeff0000) == 0xd63f0000)
		return OPERATION_CALL;
	if ((word & 0xfebf0000) == 0xd61f0000)
		return word >> 22 & 1 ? OPERATION_RETURN : OPERATION_INDIRECT_JUMP;
	if ((word & 0x3fa00000) == 0x08000000)
		return OPERATION_EXCLUSIVE;
	return word == 0xd4000001 ? OPERATION_SYSTEM_CALL : OPERATION_OTHER;
}

void cpu_sample(const struct cpu *cpu, uint64_t values[SAMPLED_REGISTER_LIMIT])
{
	memcpy(values, &cpu->registers, SAMPLED_REGISTER_LIMIT * sizeof(*values));
}

struct continuation cpu_return(const struct cpu *cpu)
{
	return (struct continuation){.pc = cpu->registers.regs[30], .sp = cpu->sp};
}

uint64_t cpu_slot_of_caller(const struct cpu *cpu)
{
	return cpu->registers.regs[29] + 8;
}

struct continuation cpu_interrupted(const struct cpu *cpu)
{
	uint64_t saved = cpu->sp + sizeof(siginfo_t) + offsetof(ucontext_t, uc_mcontext);

	return (struct continuation){.pc = cpu_peek(cpu, saved + offsetof(mcontext_t, pc)),
				     .sp = cpu_peek(cpu, saved + offsetof(mcontext_t, sp)),
				     .interrupted = true};
}

/* With an equal SP, it is a tail call. */
bool cpu_has_left(const struct cpu *cpu, const struct continuation *call)
{
	return cpu->sp > call->sp;
}

/* Any trap clears the exclusive monitor, so the store is done here, if memory is as it was loaded.
 */
bool cpu_emulate(struct cpu *cpu)
{
	unsigned long long *x = cpu->registers.regs;
	uint32_t word = cpu_peek(cpu, cpu->pc);
	unsigned source = word & 31, base = word >> 5 & 31, status = word >> 16 & 31;
	uint64_t address = base == 31 ? cpu->sp : x[base], value = source == 31 ? 0 : x[source];
	uint64_t current = 0;
	struct iovec local = {&current, 1u << (word >> 30)},
		     remote = {(void *)address, local.iov_len};

	if (process_vm_readv(cpu->tid, &local, 1, &remote, 1, 0) < 0)
		return false;
	if (word >> 22 & 1) {
		cpu->exclusive_value = current;
		return false;
	}
	local.iov_base = &value;

	bool stored = current == cpu->exclusive_value &&
		      process_vm_writev(cpu->tid, &local, 1, &remote, 1, 0) > 0;

	if (status != 31)
		x[status] = !stored;
	cpu->pc = cpu->registers.pc += 4;
	if (!transfer_registers(cpu, PTRACE_SETREGSET))
		err(1, "cannot set registers");
	return true;
}

#endif
