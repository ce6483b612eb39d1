/* Finds the stacks of a thread that runs Go: its goroutine's, and its system stack. */
#ifndef BPF_RUNTIMES_GO_H
#define BPF_RUNTIMES_GO_H

#include "bpf/stacks.h"

/* A thread that C started has its first frames just above the stack that Go knows of. */
#define GO_FIRST_FRAMES 256

/* The start of Go's runtime.g, which is the same in every version. */
struct go_g {
	struct range stack;
	__u64 unused[4], m, saved_sp, saved_pc, self;
};

/* Go's record of the thread (runtime.m) if g is a goroutine, or else 0. It starts with its g0. */
__noinline __u64 go_thread(__u64 g)
{
	const __u64 m_at = __builtin_offsetof(struct go_g, m);
	__u64 m = user_word(g + m_at);

	return m && user_word(user_word(m) + m_at) == m ? m : 0;
}

/* The thread's goroutine (m.curg), whose place depends on the version of Go, or 0. */
static __always_inline __u64 read_goroutine(__u64 m, struct go_g *g)
{
	for (__u64 offset = 184; offset <= 192; offset += 8) {
		__u64 address = user_word(m + offset);

		if (address && !bpf_probe_read_user(g, sizeof(*g), (void *)address) && g->m == m &&
		    g->self == address)
			return address;
	}
	return 0;
}

/* A call to the vDSO saves no SP, and is left by its frame pointer. */
static __always_inline void add_waiting_goroutine(struct stacks *stacks, const struct go_g *g,
						  __u64 system_top)
{
	__u64 sp = chain_exit(stacks->fp, stacks->sp - ARCH_RED_ZONE, system_top);

	if (!contains(g->stack, sp) || (contains(g->stack, g->saved_sp) && g->saved_sp < sp))
		sp = g->saved_sp;
	if (contains(g->stack, sp))
		add_stack(stacks, sp, g->stack.end);
}

/* Returns 0 if SP is on no stack that Go knows of. own_top is that of own_stack_top. */
__noinline int add_go_stacks(struct stacks *stacks, __u64 m, __u64 own_top)
{
	struct go_g g = {0};
	__u64 g0 = user_word(m), current = read_goroutine(m, &g);
	struct range system = {user_word(g0), user_word(g0 + 8) + GO_FIRST_FRAMES};

	if (!stacks)
		return 0;
	/* The shorter record, without the registers that only a goroutine needs, marks a g0. */
	stacks->task = current ? (struct range){current, current + WIRE_TASK_SIZE}
			       : (struct range){g0, g0 + sizeof(g)};
	if (current && contains(g.stack, stacks->sp)) {
		add_stack(stacks, stacks->sp, g.stack.end);
		return 1;
	}
	if (!contains(system, stacks->sp))
		return 0;
	if (own_top && own_top < system.end)
		system.end = own_top;
	add_stack(stacks, stacks->sp, system.end);
	if (current)
		add_waiting_goroutine(stacks, &g, system.end);
	return 1;
}

/* Returns whether the thread is one of Go's, and its stacks have been added. */
static __always_inline bool find_go_stacks(struct stacks *stacks, struct task_struct *task,
					   __u64 own_top)
{
	__u64 m = settings.task_tls
			  ? go_thread(user_word(arch_thread_pointer(task) + settings.task_tls))
			  : 0;

	if (!m && (!own_top || !settings.task_tls))
		m = go_thread(stacks->task_register);
	return m && add_go_stacks(stacks, m, own_top);
}

#endif
