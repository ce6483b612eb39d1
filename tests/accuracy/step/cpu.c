#include "tests/accuracy/step/cpu.h"

#include <elf.h>
#include <err.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

bool cpu_get_registers(struct cpu *cpu)
{
	struct iovec all = {&cpu->registers, sizeof(cpu->registers)};

	return ptrace(PTRACE_GETREGSET, cpu->tid, NT_PRSTATUS, &all) == 0;
}

void cpu_set_registers(struct cpu *cpu)
{
	struct iovec all = {&cpu->registers, sizeof(cpu->registers)};

	if (ptrace(PTRACE_SETREGSET, cpu->tid, NT_PRSTATUS, &all) < 0)
		err(1, "cannot set registers");
}

unsigned long cpu_peek(const struct cpu *cpu, unsigned long address)
{
	return ptrace(PTRACE_PEEKDATA, cpu->tid, address, 0);
}

unsigned long cpu_peek_code_address(const struct cpu *cpu, unsigned long address)
{
	return cpu_peek(cpu, address) & cpu_address_mask;
}

size_t cpu_read(const struct cpu *cpu, unsigned long address, void *data, size_t size)
{
	ssize_t count = process_vm_readv(cpu->tid, &(struct iovec){data, size}, 1,
					 &(struct iovec){(void *)address, size}, 1, 0);

	return count < 0 ? 0 : count;
}

void cpu_load_exclusive(struct cpu *cpu, unsigned long address, size_t size)
{
	cpu_read(cpu, address, &cpu->exclusive_value, size);
}

bool cpu_store_exclusive(const struct cpu *cpu, unsigned long address, uint64_t value, size_t size)
{
	uint64_t current;

	return cpu_read(cpu, address, &current, size) == size &&
	       !memcmp(&current, &cpu->exclusive_value, size) &&
	       process_vm_writev(cpu->tid, &(struct iovec){&value, size}, 1,
				 &(struct iovec){(void *)address, size}, 1, 0) > 0;
}

__attribute__((weak)) bool cpu_emulate(struct cpu *cpu)
{
	(void)cpu;
	return false;
}

__attribute__((weak)) void cpu_step(struct cpu *cpu, int signal, cpu_knows *knows)
{
	(void)knows;
	ptrace(PTRACE_SINGLESTEP, cpu->tid, 0, (long)signal);
}

__attribute__((weak)) enum operation cpu_operation_done(const struct cpu *cpu,
							enum operation expected)
{
	(void)cpu;
	return expected;
}

/* With an equal SP, it is a tail call. */
__attribute__((weak)) bool cpu_has_left(const struct cpu *cpu, const struct continuation *call)
{
	return cpu->sp > call->sp;
}
