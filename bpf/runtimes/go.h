/* Finds the stacks of a thread that runs Go: its goroutine's, and its system stack. */
#ifndef BPF_RUNTIMES_GO_H
#define BPF_RUNTIMES_GO_H

#include "bpf/stacks.h"

/* A thread that C started has its first frames just above the stack that Go knows of. */
#define GO_FIRST_FRAMES 256

/* Without frame pointers, a goroutine's stack up to this size is copied whole. */
#define GO_SMALL_STACK (32ULL << 10)

/* The words at the start of Go's runtime.g, which are the same in every version. */
enum {
	G_STACK_LOW,
	G_STACK_HIGH,
	G_THREAD = 6,
	G_SAVED_SP,
	G_SELF = 9,
	G_SYSTEM_WORDS,
	G_WORDS = 13,
};

__noinline __u64 go_field(__u64 record, __u64 index, __u64 word)
{
	return user_word(record + index * word, word);
}

/* Go's record of the thread (runtime.m) if g is a goroutine, or else 0. It starts with its g0. */
__noinline __u64 go_thread(__u64 g, __u64 word)
{
	__u64 m = go_field(g, G_THREAD, word);

	return m && go_field(go_field(m, 0, word), G_THREAD, word) == m ? m : 0;
}

/* The thread's goroutine (m.curg), whose place depends on the version of Go, or 0. */
__noinline __u64 go_goroutine(__u64 m, __u64 word)
{
	for (__u64 i = 0; i < 2; i++) {
		__u64 g = go_field(m, (word == 4 ? 26 : 23) + i, word);

		if (g && go_field(g, G_THREAD, word) == m && go_field(g, G_SELF, word) == g)
			return g;
	}
	return 0;
}

static __always_inline struct range go_stack(__u64 g, __u64 word)
{
	return (struct range){go_field(g, G_STACK_LOW, word), go_field(g, G_STACK_HIGH, word)};
}

/* A call to the vDSO saves no SP, and is left by its frame pointer or some other register. */
__noinline int add_waiting_goroutine(struct stacks *stacks, __u64 g, __u64 system_top)
{
	if (!stacks)
		return 0;

	struct range stack = go_stack(g, stacks->word);
	__u64 saved = go_field(g, G_SAVED_SP, stacks->word);
	__u64 sp = chain_exit(stacks->fp, stacks->sp - red_zone(stacks), system_top, stacks->word);

	if (!ABI(stacks->word == 4, tasks_keep_fp) && stack.end - stack.start <= GO_SMALL_STACK)
		sp = stack.start;
	if (!contains(stack, sp) || (contains(stack, saved) && saved < sp))
		sp = saved;
	return contains(stack, sp) ? add_stack(stacks, sp, stack.end) : 0;
}

/* Returns 0 if SP is on no stack that Go knows of. own_top is that of own_stack_top. */
__noinline int add_go_stacks(struct stacks *stacks, __u64 m, __u64 own_top)
{
	if (!stacks)
		return 0;

	__u64 word = stacks->word, g0 = go_field(m, 0, word), current = go_goroutine(m, word);
	struct range stack = go_stack(current, word), system = go_stack(g0, word);

	system.end += GO_FIRST_FRAMES;
	/* The shorter record, without the registers that only a goroutine needs, marks a g0. */
	stacks->task = current ? (struct range){current, current + G_WORDS * word}
			       : (struct range){g0, g0 + G_SYSTEM_WORDS * word};
	if (current && contains(stack, stacks->sp)) {
		add_stack(stacks, stacks->sp, stack.end);
		return 1;
	}
	if (!contains(system, stacks->sp))
		return 0;
	if (own_top && own_top < system.end)
		system.end = own_top;
	add_stack(stacks, stacks->sp, system.end);
	if (current)
		add_waiting_goroutine(stacks, current, system.end);
	return 1;
}

/* As go_thread, for the current one. Where g is kept in memory too, the register may be stale. */
static __always_inline __u64 current_go_thread(__u64 task_register, __u64 word, bool trusts_memory)
{
	__s64 tls = ABI(word == 4, task_tls);
	__u64 pointer = arch_thread_pointer(bpf_get_current_task_btf(), word == 4);
	__u64 m = tls ? go_thread(user_word(pointer + tls, word), word) : 0;

	return m || (tls && trusts_memory) ? m : go_thread(task_register, word);
}

/* 0 if the thread has none. */
static __always_inline __u64 running_goroutine(__u64 task_register, __u64 word)
{
	__u64 m = current_go_thread(task_register, word, false);

	return m ? go_goroutine(m, word) : 0;
}

/* Returns whether the thread is one of Go's, and its stacks have been added. */
static __always_inline bool find_go_stacks(struct stacks *stacks, __u64 own_top)
{
	__u64 m = current_go_thread(stacks->task_register, stacks->word, own_top);

	return m && add_go_stacks(stacks, m, own_top);
}

#endif
