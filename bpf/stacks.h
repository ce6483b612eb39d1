/* Works out which parts of a thread's memory hold its live frames. */
#ifndef BPF_STACKS_H
#define BPF_STACKS_H

#include "bpf/arch.h"
#include "bpf/wire.h"

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

/* The kernel leaves at least this much unmapped for the main stack to grow into. */
#define MAIN_STACK_GAP (128ULL << 20)
#define NULL_PAGES (64ULL << 10)
/* A signal frame holds the vector registers, which can take 11 KiB. */
#define SIGNAL_FRAME_LIMIT (16ULL << 10)
#define FRAME_CHAIN_LIMIT 64
/* A thread that C started has its first frames just above the stack that Go knows of. */
#define GO_FIRST_FRAMES 256

const volatile struct wire_settings settings = {0};

struct range {
	__u64 start, end;
};

struct stacks {
	__u64 sp, fp, g; /* registers of the code whose stack is to be added next */
	__u64 blocks;	 /* that the ranges take */
	__u32 count, flags;
	struct range ranges[WIRE_SPAN_LIMIT];
	struct range goroutine; /* Go's record of it */
};

/* The start of Go's runtime.g, which is the same in every version. */
struct go_g {
	struct range stack;
	__u64 unused[4], m, saved_sp, saved_pc, self;
};

static __always_inline bool contains(struct range range, __u64 address)
{
	return address >= range.start && address < range.end;
}

/* 0 if it can't be read. A fault is slow, so what can't be a pointer isn't tried. */
static __always_inline __u64 user_word(__u64 address)
{
	__u64 word = 0;

	if (address >= NULL_PAGES && !(address % 8) && !(address >> 48))
		bpf_probe_read_user(&word, sizeof(word), (void *)address);
	return word;
}

static __always_inline __u64 blocks_in(struct range range)
{
	return (range.end + WIRE_BLOCK_SIZE - 1) / WIRE_BLOCK_SIZE - range.start / WIRE_BLOCK_SIZE;
}

/* The functions that aren't static are so that the verifier checks each once, by itself. */

/* All of a sample's stacks share the one limit. */
__noinline int add_stack(struct stacks *stacks, __u64 sp, __u64 top)
{
	if (!stacks)
		return 0;

	struct range range = {sp - ARCH_RED_ZONE, top};
	__u64 room = settings.stack_size, count = stacks->count;
	__u64 taken = count ? (stacks->blocks + 2) * WIRE_BLOCK_SIZE : 0;

	room = room > taken ? room - taken : 0;
	if (range.end < range.start)
		range.end = range.start;
	if (range.end - range.start > room) {
		range.end = range.start + room;
		stacks->flags |= WIRE_STACK_CUT;
	}
	barrier_var(count);
	if (count >= WIRE_SPAN_LIMIT || range.start == range.end)
		return 0;
	stacks->ranges[count] = range;
	stacks->count++;
	stacks->blocks += blocks_in(range);
	return 0;
}

/* An address above the outermost frame if sp is on the thread's own stack, or else 0. */
static __always_inline __u64 own_stack_top(struct task_struct *task, __u64 sp)
{
	struct mm_struct *mm = task->mm;
	__u64 top = arch_thread_pointer(task);

	/* The word at start_stack is argc; the arguments and the environment lie above it. */
	if (sp <= mm->env_end &&
	    sp + MAIN_STACK_GAP + mm->stack_vm * WIRE_BLOCK_SIZE >= mm->start_stack)
		return mm->start_stack + sizeof(__u64);
	/* glibc and musl keep a thread's control block just above its stack. */
	return top > sp && top - sp <= settings.stack_size ? top : 0;
}

static long note_map_end(struct task_struct *task, struct vm_area_struct *map, __u64 *end)
{
	(void)task;
	/* After an overflow SP is in a guard, and the stack is the next map. */
	if (map->vm_flags & VM_WRITE)
		*end = map->vm_end;
	return 0;
}

/* All ones if it isn't known. */
static __always_inline __u64 map_end(struct task_struct *task, __u64 address)
{
	__u64 end = ~0ULL;

	if (bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_find_vma))
		bpf_find_vma(task, address, note_map_end, &end, 0);
	return end;
}

/*
 * Adds the alternate signal stack if it is in use, and moves on to the interrupted registers. The
 * outermost signal frame is known by the stack's own description, which the kernel saves in it.
 * Returns 0 if there is nothing to move on to.
 */
__noinline int leave_signal_stack(struct stacks *stacks)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 base = task->sas_ss_sp, size = task->sas_ss_size;

	if (!stacks || stacks->sp - base >= size)
		return 1;
	add_stack(stacks, stacks->sp, base + size);
	for (__u64 depth = ARCH_SIGNAL_SP; depth < SIGNAL_FRAME_LIMIT; depth += 16) {
		__u64 at = ((base + size) & ~15ULL) - depth, saved[3];

		bpf_probe_read_user(saved, sizeof(saved), (void *)at);
		if (!((saved[0] ^ base) | (saved[2] ^ size))) {
			stacks->sp = user_word(at + ARCH_SIGNAL_SP);
			stacks->fp = user_word(at + ARCH_SIGNAL_FP);
			return stacks->sp - base >= size;
		}
	}
	return 0;
}

/* The first frame pointer of the chain that is outside a range, or 0. */
__noinline __u64 chain_exit(__u64 fp, __u64 start, __u64 end)
{
	for (int i = 0; i < FRAME_CHAIN_LIMIT; i++) {
		if (fp - start >= end - start)
			return fp;
		fp = user_word(fp);
	}
	return 0;
}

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
	stacks->goroutine = current ? (struct range){current, current + WIRE_GOROUTINE_SIZE}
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

/* Takes the registers in *stacks, and fills in the rest. */
__noinline int find_stacks(struct stacks *stacks)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!stacks || !leave_signal_stack(stacks))
		return 0;

	__u64 sp = stacks->sp, top = own_stack_top(task, sp);
	__u64 m = ARCH_GO_TLS ? go_thread(user_word(arch_thread_pointer(task) + ARCH_GO_TLS)) : 0;

	if (!m && (!top || !ARCH_GO_TLS))
		m = go_thread(stacks->g);
	if (m && add_go_stacks(stacks, m, top))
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
	sp = chain_exit(stacks->fp, sp, top);
	top = own_stack_top(task, sp);
	return top ? add_stack(stacks, sp, top) : 0;
}

#endif
