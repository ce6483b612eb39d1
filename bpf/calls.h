/* Times calls. Both ends are read here, so a record that is lost can't give a wrong duration. */
#ifndef BPF_CALLS_H
#define BPF_CALLS_H

#include "bpf/arguments.h"
#include "bpf/filter.h"
#include "bpf/sample.h"
#include "bpf/wire.h"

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

static __always_inline void tell_or_count(struct wire_outcome *outcome)
{
	if (!tell_outcome(outcome))
		__sync_fetch_and_add(&lost_samples, 1);
}

static __always_inline int open_call(const struct wire_call_key *key,
				     const struct wire_open_call *call)
{
	if (bpf_map_update_elem(&calls, key, call, BPF_ANY) < 0)
		__sync_fetch_and_add(&lost_samples, 1);
	return 0;
}

/* Returns whether there was such a call. */
__noinline int end_call(const struct wire_call_key *key, __u64 kind, __u64 value)
{
	if (!key)
		return false;

	/* Linux 6.1 takes a key only from the stack of the function at hand. */
	struct wire_call_key copy = *key;
	const struct wire_open_call *call = bpf_map_lookup_elem(&calls, &copy);

	if (!call)
		return false;

	__u64 now = bpf_ktime_get_ns();

	tell_or_count(
		&(struct wire_outcome){now, kind, call->number, now - call->start_ns, value, 0});
	bpf_map_delete_elem(&calls, &copy);
	return true;
}

/* For one that had this call's key, and was left by a jump. */
__noinline int abandon_earlier(__u64 registers, __u32 slot)
{
	struct wire_call_key key = {0};

	key_of_entry(&key, registers, slot);
	return end_call(&key, WIRE_ABANDON, 0);
}

/* The clock starts once the sample is taken. */
__noinline int begin_call(__u64 registers, __u32 slot, __u64 number)
{
	struct wire_call_key key = {0};

	key_of_entry(&key, registers, slot);
	return open_call(
		&key, &(struct wire_open_call){.number = number, .start_ns = bpf_ktime_get_ns()});
}

/* For the kernel's calls. */
static __always_inline void take_call(void *context, __u32 site, __u32 slot)
{
	__u64 number = settings.times_calls ? number_call() : 0;

	if (settings.times_calls)
		abandon_earlier(address_of(context), slot);
	if (take_sample(context, (struct hit){.site = site, .call = number, .call_slot = slot}) &&
	    settings.times_calls)
		begin_call(address_of(context), slot, number);
}

/* What each uprobe is for. The recorder is asked for those that are missing. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, struct wire_probe_key);
	__type(value, struct wire_probe);
} probes SEC(".maps");

/* The probes of a tracepoint share its cookie, but the kernel leaves a note of the one at hand. */
static __noinline const struct wire_probe *probe_of(void *context)
{
	const struct uprobe_dispatch_data *note =
		(void *)BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), utask, vaddr);
	const struct trace_uprobe *fired = BPF_CORE_READ(note, tu);
	struct wire_probe_key key = {.offset = BPF_CORE_READ(fired, offset),
				     .set = bpf_get_attach_cookie(context)};

	bpf_probe_read_kernel_str(key.file, sizeof(key.file),
				  BPF_CORE_READ(fired, filename) + sizeof(WIRE_FILE_PREFIX) - 1);
	return bpf_map_lookup_elem(&probes, &key);
}

__noinline int request_probes(__u64 kind, __u32 pid, __u32 layer, __u64 address)
{
	struct wire_probe_request request = {bpf_ktime_get_ns(), kind, pid, layer, address};

	bpf_ringbuf_output(&samples, &request, sizeof(request), BPF_RB_FORCE_WAKEUP);
	return 0;
}

/* 0 if it can't be read. */
__noinline __u64 destination_of(const struct wire_probe *probe, __u64 registers)
{
	__u64 address = 0;

	if (probe)
		read_argument(&address, &probe->destination, registers, false);
	return address;
}

static __always_inline bool is_probed(__u64 address)
{
	__u32 instruction = 0;

	return !bpf_probe_read_user(&instruction, ARCH_BREAKPOINT_SIZE, (void *)address) &&
	       instruction == ARCH_BREAKPOINT;
}

/* Whether a jump leads elsewhere than to a case of a switch. */
__noinline int leaves_function(const struct wire_probe *probe, __u64 registers)
{
	if (!probe || !(probe->roles & WIRE_COMPUTED))
		return true;

	__s64 distance = destination_of(probe, registers) - USER_REGISTER(registers, pc);

	return distance < probe->start || distance >= probe->end;
}

#endif
