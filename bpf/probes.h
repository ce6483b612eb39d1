/* Tells which uprobe has fired, and asks the recorder for those that are missing. */
#ifndef BPF_PROBES_H
#define BPF_PROBES_H

#include "bpf/arguments.h"
#include "bpf/call_key.h"
#include "bpf/filter.h"
#include "bpf/wire.h"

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
