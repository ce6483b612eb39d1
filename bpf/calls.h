/* Times calls. Both ends are read here, so a record that is lost can't give a wrong duration. */
#ifndef BPF_CALLS_H
#define BPF_CALLS_H

#include "bpf/sample.h"

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct wire_call_key);
	__type(value, struct wire_open_call);
} calls SEC(".maps");

/* Two CPUs may read the same time. */
static __always_inline __u64 number_call(void)
{
	return bpf_ktime_get_ns() ^ (__u64)bpf_get_smp_processor_id() << 52;
}

static __always_inline bool tell_outcome(struct wire_outcome *outcome)
{
	return bpf_ringbuf_output(&samples, outcome, sizeof(*outcome), wakeup_flag()) == 0;
}

static __always_inline __u64 word_of_probe(__u64 registers, bool in_kernel, bool wants_sp)
{
	bool is_32_bit = !in_kernel && task_is_32_bit(bpf_get_current_task_btf());
	__u64 word = register_at((void *)registers,
				 wants_sp ? ABI(is_32_bit, sp) : ABI(is_32_bit, result));

	return is_32_bit ? (__u32)word : word;
}

/* These take the address of the probe's registers. */

__noinline __u64 sp_at_probe(__u64 registers, int in_kernel)
{
	return word_of_probe(registers, in_kernel, true);
}

__noinline __u64 result_at_probe(__u64 registers, int in_kernel)
{
	return word_of_probe(registers, in_kernel, false);
}

/* The clock starts once the sample is taken. A call that had this key was left by a jump. */
__noinline int begin_call(__u64 number, __u64 sp, __u32 slot)
{
	struct wire_call_key key = call_key(sp, slot);
	const struct wire_open_call *left = bpf_map_lookup_elem(&calls, &key);
	struct wire_open_call call = {.number = number};

	if (left && !tell_outcome(&(struct wire_outcome){bpf_ktime_get_ns(), WIRE_ABANDON,
							 left->number, 0, 0, 0}))
		__sync_fetch_and_add(&lost_samples, 1);
	call.start_ns = bpf_ktime_get_ns();
	if (bpf_map_update_elem(&calls, &key, &call, BPF_ANY) < 0)
		__sync_fetch_and_add(&lost_samples, 1);
	return 0;
}

/* Returns whether there was such a call. */
__noinline int end_call(__u64 sp, __u32 slot, __u64 value)
{
	struct wire_call_key key = call_key(sp, slot);
	const struct wire_open_call *call = bpf_map_lookup_elem(&calls, &key);

	if (!call)
		return false;

	__u64 now = bpf_ktime_get_ns();

	if (!tell_outcome(&(struct wire_outcome){now, WIRE_RETURN, call->number,
						 now - call->start_ns, value, 0}))
		__sync_fetch_and_add(&lost_samples, 1);
	bpf_map_delete_elem(&calls, &key);
	return true;
}

static __always_inline void take_call(void *context, __u32 site, __u64 sp, __u32 slot)
{
	__u64 number = settings.times_calls ? number_call() : 0;

	if (take_sample(
		    context,
		    (struct hit){.site = site, .call = number, .call_sp = sp, .call_slot = slot}) &&
	    settings.times_calls)
		begin_call(number, sp, slot);
}

#endif
