/* Works out which parts of a thread's memory hold its live frames. */
#ifndef BPF_FIND_STACKS_H
#define BPF_FIND_STACKS_H

#include "bpf/runtimes/go.h"
#include "bpf/stacks.h"

/* Takes the registers in *stacks, and fills in the rest. */
__noinline int find_stacks(struct stacks *stacks)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!stacks || !leave_signal_stack(stacks))
		return 0;

	__u64 sp = stacks->sp, top = own_stack_top(task, sp, stacks->word);

	if (find_go_stacks(stacks, task, top))
		return 0;
	if (top)
		return add_stack(stacks, sp, top);
	top = map_end(task, sp);
	/* What lies above may be a heap. */
	if (top - sp > settings.unknown_stack_size) {
		top = sp + settings.unknown_stack_size;
		stacks->flags |= WIRE_STACK_CUT;
	}
	add_stack(stacks, sp, top);

	/* Code that borrows a stack keeps the way back in its frame pointer. */
	sp = chain_exit(stacks->fp, sp, top, stacks->word);
	top = own_stack_top(task, sp, stacks->word);
	return top ? add_stack(stacks, sp, top) : 0;
}

#endif
