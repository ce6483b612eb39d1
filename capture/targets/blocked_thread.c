#include "capture/targets/blocked_thread.h"

#include "capture/arch/arch.h"
#include "capture/targets/stack_copy.h"

#include <sys/syscall.h>

/* glibc keeps a thread's list of robust mutexes in its control block, just above its stack. */
static uint64_t control_block(uint32_t tid)
{
	void *head = NULL;
	size_t size;

	return syscall(SYS_get_robust_list, tid, &head, &size) == 0 ? (uintptr_t)head : 0;
}

/* An argument whose register takes the result is the kernel's copy, and not the register. */
static void take_registers(const struct machine *machine, const struct proc_entry *entry,
			   struct registers *registers)
{
	registers->known = BIT(machine->sp) | BIT(machine->pc);
	registers->value[machine->sp] = entry->sp;
	registers->value[machine->pc] = entry->pc;
	for (size_t i = 0; entry->is_system_call && i < ARRAY_SIZE(entry->arguments); i++) {
		const uint8_t number = machine->syscall.arguments[i];

		registers->value[number] = entry->arguments[i];
		registers->known |= BIT(number) & ~machine->syscall.clobbers;
	}
}

int blocked_thread_describe(struct wire_thread *thread, struct registers *known,
			    struct unspool_error *error)
{
	const struct machine *machine = machine_of_thread(thread);
	struct proc_schedule schedule;
	struct proc_entry entry;

	TRY(proc_schedule(thread->tid, &schedule, error));
	thread->state = (__u8)schedule.state;
	thread->switches = schedule.switches;

	int is_blocked = schedule.state && schedule.state != 'R'
				 ? proc_blocked_entry(thread->tid, &entry, error)
				 : 0;

	if (is_blocked <= 0)
		return is_blocked;
	take_registers(machine, &entry, known);
	/* The kernel's own threads, and its workers inside a process, have a zero stack pointer. */
	thread->register_count = entry.sp ? (__u32)host_machine()->elf_order.count : 0;
	thread->registers[host_word(machine, machine->sp)] = entry.sp;
	thread->thread_pointer = control_block(thread->tid);
	return 1;
}

/* To have run and be blocked again, it must have left a CPU once more. So the order matters. */
int blocked_thread_is_still(const struct wire_thread *thread, struct unspool_error *error)
{
	struct proc_schedule schedule;
	struct proc_entry entry;
	int is_blocked = proc_blocked_entry(thread->tid, &entry, error);

	if (is_blocked <= 0)
		return is_blocked;
	TRY(proc_schedule(thread->tid, &schedule, error));
	return schedule.state && schedule.switches == thread->switches;
}
