/* Tells a fatal signal from others, and copies what a crashing thread's sample has no room for. */
#ifndef BPF_CRASH_H
#define BPF_CRASH_H

#include "bpf/sample.h"

#define POINTEE_SIZE 256
#define POINTER_WORDS 2048
#define DEEP_STACK_BLOCKS 4096

/* The tracepoint comes before the kernel looks at what the signal is to do. */
static __always_inline bool is_fatal(__u64 signal, struct k_sigaction *action)
{
	return signal - 1 < 64 && settings.crash_signals >> (signal - 1) & 1 &&
	       !BPF_CORE_READ(action, sa.sa_handler) &&
	       !(bpf_get_current_task_btf()->signal->flags & SIGNAL_UNKILLABLE);
}

/* A crash has every other thread woken with SIGKILL, so each can take its own sample. */
static __always_inline bool dies_of_crash(void)
{
	__u64 signal = bpf_get_current_task_btf()->signal->group_exit_code & 0x7f;

	return signal - 1 < 64 && settings.crash_signals >> (signal - 1) & 1;
}

/* Always leaves room for the sample. */
static __always_inline void copy_memory(__u64 address, __u64 size, const __u64 room)
{
	__u64 free = bpf_ringbuf_query(&samples, BPF_RB_RING_SIZE) -
		     bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA);
	struct wire_memory *memory =
		free < 2 * settings.stack_size + 8 * WIRE_BLOCK_SIZE
			? NULL
			: bpf_ringbuf_reserve(&samples, sizeof(*memory) + room, 0);

	if (!memory)
		return;
	*memory = (struct wire_memory){0, WIRE_MEMORY, bpf_get_current_task(), {address, size}};
	barrier_var(size);
	if (size <= room && !bpf_probe_read_user(memory->bytes, size, (void *)address))
		bpf_ringbuf_submit(memory, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_discard(memory, BPF_RB_NO_WAKEUP);
}

/* The environment stays out, as it does of stacks. */
__noinline int copy_pointee(__u64 address, __u64 sp, __u64 word_size)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	__u64 last = address + POINTEE_SIZE - 1, word;

	if (address < NULL_PAGES || address >> 48 || address - sp < POINTER_WORDS * word_size ||
	    (last >= mm->start_stack && address <= mm->env_end) ||
	    bpf_probe_read_user(&word, 1, (void *)address))
		return 0;
	if (bpf_probe_read_user(&word, 1, (void *)last))
		last = address | (WIRE_BLOCK_SIZE - 1);
	copy_memory(address, last + 1 - address, POINTEE_SIZE);
	return 0;
}

__noinline int copy_stack_pointee(__u64 place, __u64 sp, __u64 top, __u64 word_size)
{
	return place < top ? copy_pointee(user_word(place, word_size), sp, word_size) : 0;
}

__noinline int copy_stack_block(__u64 block, __u64 start, __u64 end)
{
	__u64 from = block < start ? start : block;
	__u64 to = block + WIRE_BLOCK_SIZE < end ? block + WIRE_BLOCK_SIZE : end;

	if (from < to)
		copy_memory(from, to - from, WIRE_BLOCK_SIZE);
	return 0;
}

/* Where the thread's own stack ends, though that be further up than a sample reaches; or 0. */
__noinline __u64 far_stack_top(__u64 sp, __u64 word_size)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 top = own_stack_top(task, sp, word_size),
	      pointer = arch_thread_pointer(task, word_size == 4);

	if (top || pointer - sp > DEEP_STACK_BLOCKS * WIRE_BLOCK_SIZE)
		return top;
	/* After an overflow SP is in the guard below the stack's map. */
	top = map_end(task, sp + SIGNAL_FRAME_LIMIT * 4);
	return top > pointer ? pointer : 0;
}

/* What registers and the innermost frames point to, and the whole of a very deep stack. The draft
 * starts as zeroes. */
__noinline int copy_surroundings(struct draft *draft)
{
	const __u64 *registers = (void *)bpf_task_pt_regs(bpf_get_current_task_btf());

	draft_sample(draft);
	if (!draft || !draft->register_count)
		return 0;
	for (unsigned i = 0; i < ARCH_REGISTER_COUNT; i++)
		copy_pointee(register_at(registers, i), draft->stacks.sp, draft->stacks.word);
	leave_signal_stack(&draft->stacks);

	__u64 sp = draft->stacks.sp, word = draft->stacks.word, top = far_stack_top(sp, word);
	__u64 start = sp - red_zone(&draft->stacks);

	for (unsigned i = 0; i < POINTER_WORDS; i++)
		copy_stack_pointee(start + i * word, sp, top ?: ~0ULL, word);
	/* The two sizes are equal if the user has set a bound. */
	if (top < sp + settings.unknown_stack_size ||
	    settings.unknown_stack_size == settings.stack_size)
		return 0;
	for (unsigned i = 0; i < DEEP_STACK_BLOCKS; i++)
		copy_stack_block((start / WIRE_BLOCK_SIZE + i) * WIRE_BLOCK_SIZE, start, top);
	return 0;
}

#endif
