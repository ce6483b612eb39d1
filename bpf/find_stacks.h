/* Works out which parts of a thread's memory hold its live frames. */
#ifndef BPF_FIND_STACKS_H
#define BPF_FIND_STACKS_H

#include "bpf/runtimes/go.h"
#include "bpf/stacks.h"

#define SIGHTING_SLOTS 8192
#define SIGHTING_TTL 1024 /* in samples on the thread's own stack */
#define SIGHTING_BELOW (4ULL << 10)
#define SIGHTING_SIZE (64ULL << 10)
#define OUTERMOST_SIZE (16ULL << 10)

/*
 * Where a thread was last seen on each kind of stack. Only unwinding could tell where the frames on
 * the other one are now, but they are seldom far from where they were.
 */
struct sighting {
	__u64 thread, own_sp, other_sp, ttl;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SIGHTING_SLOTS);
	__type(key, __u32);
	__type(value, struct sighting);
} sightings SEC(".maps");

static __always_inline struct sighting *sighting_of(struct task_struct *task)
{
	struct sighting *seen = bpf_map_lookup_elem(
		&sightings, &(__u32){(__u32)bpf_get_current_pid_tgid() % SIGHTING_SLOTS});
	__u64 thread = task->start_time + task->self_exec_id;

	if (seen && seen->thread != thread)
		*seen = (struct sighting){.thread = thread};
	return seen;
}

/* What lies above may be a heap. Returns the top. */
__noinline __u64 add_other_stack(struct stacks *stacks, __u64 sp, __u64 below, __u64 most)
{
	__u64 top = map_end(bpf_get_current_task_btf(), sp);

	if (!stacks)
		return 0;
	if (top - sp > most) {
		top = sp + most;
		stacks->flags |= WIRE_STACK_CUT;
	}
	add_stack(stacks, sp - below, top);
	return top;
}

/* Code on the thread's own stack may have been called from another, as OCaml calls C. */
static __always_inline int add_from_own_stack(struct stacks *stacks, struct sighting *seen,
					      __u64 top)
{
	seen->own_sp = stacks->sp;
	add_stack(stacks, stacks->sp, top);
	if (!seen->ttl)
		return 0;
	seen->ttl--;
	add_other_stack(stacks, seen->other_sp, SIGHTING_BELOW, SIGHTING_SIZE);
	return 0;
}

/* Code that borrows a stack may keep the way back in its frame pointer, or a little below that. */
static __always_inline int add_from_other_stack(struct stacks *stacks, struct sighting *seen,
						struct task_struct *task, __u64 top)
{
	if (top)
		add_stack(stacks, stacks->sp, top);
	else
		top = add_other_stack(stacks, stacks->sp, 0, settings.unknown_stack_size);

	__u64 sp = chain_exit(stacks->fp, stacks->sp, top, stacks->word);

	seen->other_sp = stacks->sp;
	seen->ttl = SIGHTING_TTL;
	top = own_stack_top(task, sp, stacks->word);
	if (top)
		return add_stack(stacks, sp - SIGHTING_BELOW, top);
	top = task == task->group_leader ? task->mm->start_stack + stacks->word
					 : arch_thread_pointer(task, stacks->word == 4);
	sp = top - OUTERMOST_SIZE;
	if (seen->own_sp < sp && top - seen->own_sp < SIGHTING_SIZE)
		sp = seen->own_sp;
	return top > OUTERMOST_SIZE ? add_stack(stacks, sp, top) : 0;
}

/* Takes the registers in *stacks, and fills in the rest. */
__noinline int find_stacks(struct stacks *stacks)
{
	struct task_struct *task = bpf_get_current_task_btf();
	struct sighting *seen = sighting_of(task);

	if (!stacks || !seen || !leave_signal_stack(stacks))
		return 0;

	__u64 top = own_stack_top(task, stacks->sp, stacks->word);

	if (find_go_stacks(stacks, top))
		return 0;
	/* Below the first thread's control block is a heap, unless another thread forked it. */
	if (!top || (task == task->group_leader && top != task->mm->start_stack + stacks->word))
		return add_from_other_stack(stacks, seen, task, top);
	return add_from_own_stack(stacks, seen, top);
}

#endif
