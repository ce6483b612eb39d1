/* Describes any thread of the targets, whether or not it is running. */
#ifndef BPF_THREADS_H
#define BPF_THREADS_H

#include "bpf/filter.h"

/* Too large for the stack. There is one listing at a time. */
struct wire_thread listed_thread = {0};

static __always_inline __u8 state_letter(unsigned state)
{
	const unsigned uninterruptible = 2, stopped = 4, traced = 8, idle = 0x400;

	if (state & (stopped | traced))
		return state & stopped ? 'T' : 't';
	if (state & uninterruptible)
		return state & idle ? 'I' : 'D';
	return state ? 'S' : 'R';
}

/* Fills listed_thread. The recorder itself picks out the members of a cgroup. */
static __always_inline bool describe_thread(struct task_struct *task)
{
	struct wire_thread *thread = &listed_thread;
	__u32 pid = visible_id(task->group_leader->thread_pid);
	const __u8 *following = following_of(pid);

	if (task->flags & PF_EXITING ||
	    (scope == WIRE_SCOPE_PROCESSES && (!following || *following != WIRE_FOLLOWED)))
		return false;
	/* These two first: if they stay the same, so does all that is read after them. */
	thread->switches = task->nvcsw + task->nivcsw;
	thread->on_cpu =
		bpf_core_field_exists(task->on_cpu) && BPF_CORE_READ_BITFIELD_PROBED(task, on_cpu);
	thread->state = state_letter(task->__state);
	thread->task = (__u64)task;
	thread->pid = pid;
	thread->tid = visible_id(task->thread_pid);
	bpf_probe_read_kernel(thread->registers, ARCH_REGISTER_COUNT * sizeof(__u64),
			      (void *)bpf_task_pt_regs(task));

	bool is_32_bit = task_is_32_bit(task);

	thread->flags = is_32_bit ? WIRE_32_BIT : 0;
	thread->thread_pointer = arch_thread_pointer(task, is_32_bit);
	thread->register_count =
		task->flags & PF_KTHREAD || !register_at(thread->registers, ABI(is_32_bit, sp))
			? 0
			: ARCH_REGISTER_COUNT;

	long size = bpf_get_task_stack(task, thread->kernel_chain, sizeof(thread->kernel_chain), 0);

	thread->kernel_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	return true;
}

#endif
