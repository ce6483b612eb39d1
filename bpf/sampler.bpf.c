/* Copies a thread's registers, kernel call chain and live stack straight into a ring buffer. */
#include "bpf/stacks.h"

/* The kernel offers the helpers that read memory only to programs that declare this. */
char program_license[] SEC("license") = "Dual BSD/GPL";

__u64 lost_samples = 0;
struct wire_symbol symbol = {0};

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

static __always_inline __u32 visible_id(struct pid *pid)
{
	unsigned level = BPF_CORE_READ(pid, level);

	for (unsigned i = 0; i < PID_NAMESPACE_DEPTH && i <= level; i++) {
		struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
				    i * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

/* In the middle of execve the registers still belong to an image that is gone. */
static __always_inline bool between_images(struct task_struct *task, __u64 sp)
{
	__u8 byte;

	if (!BPF_CORE_READ_BITFIELD_PROBED(task, in_execve) || sp == task->mm->start_stack)
		return false;
	return !task->mm->start_code || bpf_probe_read_user(&byte, 1, (void *)sp) < 0;
}

/* Workers that the kernel runs inside a process, such as io_uring's, have a zero stack pointer. */
static __always_inline bool has_user_context(struct task_struct *task, __u64 sp)
{
	return !(task->flags & PF_KTHREAD) && task->mm && sp && !between_images(task, sp);
}

/*
 * A reservation must have a size that the verifier knows, so sizes come from a fixed series.
 * Room that goes unused is never touched.
 */
static __always_inline __u64 blocks_to_reserve(const struct stacks *stacks)
{
	/* copy_other_stacks needs a block to spare. */
	__u64 needed = (stacks->blocks + stacks->count / 2) * WIRE_BLOCK_SIZE, blocks = 2;

	while (blocks * WIRE_BLOCK_SIZE < settings.stack_size + WIRE_BLOCK_SIZE) {
		__u64 unknown = needed;

		barrier_var(unknown);
		if (blocks * WIRE_BLOCK_SIZE >= unknown)
			break;
		blocks += blocks / 2;
	}
	return blocks;
}

/* One read for each block, because a read that meets an absent page yields nothing at all. */
static __always_inline void copy_first_stack(__u8 *absent, __u8 *blocks, __u64 capacity,
					     struct range range)
{
	__u64 skip = range.start % WIRE_BLOCK_SIZE, base = range.start - skip;
	__u64 size = range.end - range.start;

	if (size > WIRE_BLOCK_SIZE - skip)
		size = WIRE_BLOCK_SIZE - skip;
	barrier_var(size);
	if (size > WIRE_BLOCK_SIZE)
		return;
	absent[0] = bpf_probe_read_user(blocks + skip, size, (void *)range.start);
	for (__u64 i = 1; i < capacity && i < WIRE_BLOCK_LIMIT; i++) {
		__u64 offset = i * WIRE_BLOCK_SIZE;
		void *from = (void *)(base + offset);

		if (base + offset >= range.end)
			return;
		size = range.end - (base + offset);
		barrier_var(size);
		if (size <= WIRE_BLOCK_SIZE) {
			absent[i] = bpf_probe_read_user(blocks + offset, size, from);
			return;
		}
		absent[i] = bpf_probe_read_user(blocks + offset, WIRE_BLOCK_SIZE, from);
	}
}

/* Sets *piece to what goes in a block after those of the first stack, and else to nothing. */
__noinline int find_piece(const struct stacks *stacks, __u64 block, struct range *piece)
{
	if (!stacks || !piece)
		return 0;
	*piece = (struct range){0};
	for (unsigned i = 1; i < WIRE_SPAN_LIMIT; i++) {
		struct range range = stacks->ranges[i];

		block -= blocks_in(stacks->ranges[i - 1]);
		if (block < blocks_in(range)) {
			__u64 start = (range.start / WIRE_BLOCK_SIZE + block) * WIRE_BLOCK_SIZE;
			__u64 end = start + WIRE_BLOCK_SIZE;

			*piece = (struct range){block ? start : range.start,
						end < range.end ? end : range.end};
			break;
		}
	}
	return 0;
}

/* The verifier can't tell that a piece ends within its block, so the last block goes unused. */
static __always_inline void copy_other_stacks(struct wire_sample *sample, __u64 capacity,
					      const struct stacks *stacks)
{
	for (__u64 i = 1; i + 1 < capacity && i < WIRE_BLOCK_LIMIT; i++) {
		struct range piece = {0};
		__u64 end = stacks->blocks;

		barrier_var(end);
		if (i >= end)
			return;
		find_piece(stacks, i, &piece);

		__u64 size = ((piece.end - piece.start - 1) & (WIRE_BLOCK_SIZE - 1)) + 1;
		__u8 *to = sample->blocks + i * WIRE_BLOCK_SIZE + piece.start % WIRE_BLOCK_SIZE;

		if (piece.end)
			sample->absent[i] = bpf_probe_read_user(to, size, (void *)piece.start);
	}
}

static __always_inline struct wire_span span_of(struct range range)
{
	return (struct wire_span){range.start, range.end - range.start};
}

static __always_inline void copy_stacks(struct wire_sample *sample, __u64 capacity,
					const struct stacks *stacks)
{
	for (unsigned i = 0; i < WIRE_SPAN_LIMIT; i++)
		sample->stacks[i] = span_of(stacks->ranges[i]);
	sample->goroutine = span_of(stacks->goroutine);
	if (stacks->goroutine.start)
		bpf_probe_read_user(sample->goroutine_bytes, WIRE_GOROUTINE_SIZE,
				    (void *)stacks->goroutine.start);
	if (stacks->count > 1)
		copy_other_stacks(sample, capacity, stacks);
	copy_first_stack(sample->absent, sample->blocks, capacity, stacks->ranges[0]);
}

static __always_inline void submit(struct wire_sample *sample)
{
	bool wake = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >= settings.wakeup_size;

	bpf_ringbuf_submit(sample, wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

/* What is known before there is room for it. */
struct draft {
	__u64 time_ns, cookie;
	__u32 pid, tid, flags, register_count;
	struct stacks stacks;
};

/* Global, so that the verifier checks what follows a call once, not once for each path in here. */
__noinline int draft_sample(struct draft *draft)
{
	struct task_struct *task = bpf_get_current_task_btf();
	const __u64 *registers = (void *)bpf_task_pt_regs(task);
	bool is_32_bit = arch_is_32_bit(registers);
	__u64 sp = register_at(registers, is_32_bit ? ARCH_SP_32_BIT : ARCH_SP);

	if (!draft)
		return 0;
	draft->pid = visible_id(task->group_leader->thread_pid);
	draft->tid = visible_id(task->thread_pid);
	if (has_user_context(task, sp)) {
		draft->register_count = ARCH_REGISTER_COUNT;
		draft->flags = is_32_bit ? WIRE_32_BIT : 0;
		draft->stacks.sp = sp;
		draft->stacks.fp = register_at(registers, ARCH_FP);
		draft->stacks.g = register_at(registers, ARCH_GO_REGISTER);
	}
	return 0;
}

static __always_inline void take_sample(void *context, __u64 cookie)
{
	struct draft draft = {.time_ns = bpf_ktime_get_ns(), .cookie = cookie};

	draft_sample(&draft);
	if (draft.register_count)
		find_stacks(&draft.stacks);

	__u64 capacity = blocks_to_reserve(&draft.stacks);
	struct wire_sample *sample =
		bpf_ringbuf_reserve(&samples, sizeof(*sample) + capacity * WIRE_BLOCK_SIZE, 0);

	if (!sample) {
		__sync_fetch_and_add(&lost_samples, 1);
		return;
	}
	sample->time_ns = draft.time_ns;
	sample->cookie = draft.cookie;
	sample->pid = draft.pid;
	sample->tid = draft.tid;
	sample->cpu = bpf_get_smp_processor_id();
	sample->flags = draft.flags | draft.stacks.flags;
	sample->register_count = draft.register_count;
	bpf_probe_read_kernel(sample->registers, ARCH_REGISTER_COUNT * sizeof(__u64),
			      (void *)bpf_task_pt_regs(bpf_get_current_task_btf()));
	copy_stacks(sample, capacity, &draft.stacks);

	long size = bpf_get_stack(context, sample->kernel_chain, sizeof(sample->kernel_chain), 0);

	sample->kernel_depth = size > 0 ? (__u64)size / sizeof(__u64) : 0;
	submit(sample);
}

/* An inherited event has no BPF cookie, but it does know the event that it came from. */
SEC("perf_event")
int on_perf_event(void *context)
{
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
	struct perf_event *parent = BPF_CORE_READ(event, parent);

	if (parent)
		event = parent;
	take_sample(context, BPF_CORE_READ(event, id));
	return 0;
}

/* Never attached: the recorder runs it. That is far cheaper than reading all of /proc/kallsyms. */
SEC("raw_tp")
int name_symbol(void)
{
	static const char format[] = "%pS";
	__u64 address = symbol.address;

	bpf_snprintf(symbol.text, sizeof(symbol.text), format, &address, sizeof(address));
	return 0;
}
