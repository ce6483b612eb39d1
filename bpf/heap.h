/* Samples allocations by their bytes, and tells when those are freed. */
#ifndef BPF_HEAP_H
#define BPF_HEAP_H

#include "bpf/calls.h"

__u64 lost_frees = 0;

struct block {
	__u64 program, address;
};

/* Sampled block -> the number of its call. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct block);
	__type(value, __u64);
} heap SEC(".maps");

/* What a process leaves behind must not be taken for that of a later one with its ID. */
static __always_inline struct block block_at(__u64 address)
{
	struct task_struct *task = bpf_get_current_task_btf();

	return (struct block){task->group_leader->start_time + (task->self_exec_id << 48) +
				      ((__u64)task->tgid << 26),
			      address};
}

/* Returns the number of the block's call, or 0 if it wasn't followed. */
__noinline __u64 drop_block(__u64 address)
{
	struct block block = block_at(address);
	const __u64 *known = address ? bpf_map_lookup_elem(&heap, &block) : NULL;
	__u64 number = known ? *known : 0;

	return number && bpf_map_delete_elem(&heap, &block) == 0 ? number : 0;
}

__noinline int tell_free(__u64 number)
{
	if (number &&
	    !tell_outcome(&(struct wire_outcome){bpf_ktime_get_ns(), WIRE_FREE, number, 0, 0, 0}))
		__sync_fetch_and_add(&lost_frees, 1);
	return 0;
}

static __always_inline bool follow_block(__u64 address, __u64 number)
{
	struct block block = block_at(address);

	return bpf_map_update_elem(&heap, &block, &number, BPF_ANY) == 0;
}

/* That of an exit is any of its allocator's, for where the arguments are. */
static __always_inline const struct wire_site *site_of(const struct wire_probe *probe)
{
	return probe ? bpf_map_lookup_elem(&sites, &(__u32){probe->site}) : NULL;
}

static __always_inline __u64 argument_at(const struct wire_site *site, unsigned index,
					 __u64 registers)
{
	__u64 value = 0;

	read_argument(&value, &site->arguments[index], registers, false);
	return value;
}

/* Each byte has the same chance, so the weights add up to the bytes, whatever their pattern. */
static __always_inline __u64 weight_of(__u64 size)
{
	if (size >= settings.alloc_interval)
		return size;
	return ((__u64)bpf_get_prandom_u32() * settings.alloc_interval) >> 32 < size
		       ? settings.alloc_interval
		       : 0;
}

static __always_inline __u64 size_asked(const struct wire_site *site, __u64 registers)
{
	__u8 kind = site->allocator;

	if (kind == WIRE_MALLOC)
		return argument_at(site, 0, registers);
	if (kind == WIRE_POSIX_MEMALIGN)
		return argument_at(site, 2, registers);
	return argument_at(site, 1, registers) *
	       (kind == WIRE_CALLOC	     ? argument_at(site, 0, registers)
		: kind == WIRE_REALLOC_ARRAY ? argument_at(site, 2, registers)
					     : 1);
}

static __always_inline __u64 block_returned(const struct wire_open_call *call, __u64 result)
{
	if (!call->out)
		return result;
	return (__u32)result ? 0 : user_word(call->out, user_word_size());
}

__noinline int tell_block(__u64 number, __u64 block)
{
	tell_or_count(&(struct wire_outcome){bpf_ktime_get_ns(), WIRE_RETURN, number, 0, block,
					     block && follow_block(block, number)});
	return 0;
}

/* Ends the thread's call of an allocator, if it is in one. */
__noinline int end_allocation(__u64 result, int has_returned)
{
	struct wire_call_key key = call_key(0, ALLOCATOR_SLOT);
	const struct wire_open_call *call = bpf_map_lookup_elem(&calls, &key);

	if (!call)
		return 0;

	__u64 block = has_returned ? block_returned(call, result) : 0;

	if (block || (has_returned && call->is_empty))
		tell_free(call->old_number);
	else if (call->old_number && !follow_block(call->old_block, call->old_number))
		__sync_fetch_and_add(&lost_frees, 1);
	if (call->number) {
		/* A block that is still known here was freed in some way that has no probe. */
		tell_free(drop_block(block));
		tell_block(call->number, block);
	}
	bpf_map_delete_elem(&calls, &key);
	return 0;
}

/* An allocator's functions call each other, and only the outermost counts. Returns the bytes that
 * the call is to stand for, or 0. */
__noinline __u64 enter_allocator(const struct wire_probe *probe, __u64 registers, __u64 number)
{
	const struct wire_site *site = site_of(probe);

	if (!site || !(probe->roles & WIRE_ENTRY) || !is_target())
		return 0;
	if (site->allocator == WIRE_THROW)
		return 0;
	if (site->allocator == WIRE_RELEASE)
		return tell_free(drop_block(argument_at(site, 0, registers)));

	struct wire_call_key key = call_key(0, ALLOCATOR_SLOT);
	const struct wire_open_call *outer = bpf_map_lookup_elem(&calls, &key);
	struct wire_open_call call = {.sp = USER_REGISTER(registers, sp)};

	if (outer && call.sp <= outer->sp)
		return 0;

	__u64 size = size_asked(site, registers), weight = weight_of(size);

	if (weight && bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) > settings.alloc_backlog) {
		__sync_fetch_and_add(&lost_samples, 1);
		weight = 0;
	}
	call.number = weight ? number : 0;
	call.is_empty = !size;
	if (site->allocator == WIRE_POSIX_MEMALIGN)
		call.out = argument_at(site, 0, registers);
	/* Another thread may be given the old address before this call returns. */
	if (site->allocator == WIRE_REALLOC || site->allocator == WIRE_REALLOC_ARRAY) {
		call.old_block = argument_at(site, 0, registers);
		call.old_number = drop_block(call.old_block);
	}
	if (bpf_map_update_elem(&calls, &key, &call, BPF_ANY) == 0)
		return weight;
	__sync_fetch_and_add(&lost_samples, weight > 0);
	__sync_fetch_and_add(&lost_frees, call.old_number > 0);
	return 0;
}

__noinline int leave_allocator(const struct wire_probe *probe, __u64 registers)
{
	const struct wire_site *site = site_of(probe);

	if (site && site->allocator == WIRE_THROW)
		return end_allocation(0, false);
	if (!site || !(probe->roles & (WIRE_RETURNS | WIRE_GIVES_BLOCK | WIRE_IS_UNFOLLOWED)))
		return 0;

	struct wire_call_key key = call_key(0, ALLOCATOR_SLOT);
	const struct wire_open_call *call = bpf_map_lookup_elem(&calls, &key);

	if (!call || USER_REGISTER(registers, sp) < call->sp || !leaves_function(probe, registers))
		return 0;
	if (probe->roles & WIRE_IS_UNFOLLOWED) {
		/* As from a wrapper to the real allocator, whose exit will do. */
		if (probe->roles & WIRE_COMPUTED && is_probed(destination_of(probe, registers)))
			return 0;
		__sync_fetch_and_add(&lost_samples, call->number > 0);
		return end_allocation(0, false);
	}
	return end_allocation(probe->roles & WIRE_GIVES_BLOCK ? argument_at(site, 0, registers)
							      : USER_REGISTER(registers, result),
			      true);
}

#endif
