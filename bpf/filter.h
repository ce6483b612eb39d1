/* Which hits become samples: those of the targets, within the rate limit. And where they go. */
#ifndef BPF_FILTER_H
#define BPF_FILTER_H

#include "bpf/stacks.h"

#define NS_PER_SECOND 1000000000

__u32 scope = WIRE_SCOPE_PROCESSES;
__u64 skipped_samples = 0;

struct wire_window windows[WIRE_TRIGGER_LIMIT] = {0};

/* Bytes, so that the recorder and the program can both store without a lock. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__type(key, __u32);
	__type(value, __u64);
} following SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_CGROUP_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u32);
} target_cgroup SEC(".maps");

static __always_inline __u32 visible_id(struct pid *pid)
{
	unsigned level = BPF_CORE_READ(pid, level);

	for (unsigned i = 0; i < PID_NAMESPACE_DEPTH; i++) {
		unsigned last = level;

		/* Merged with the fixed bound, this would leave none that the verifier can see. */
		barrier_var(last);
		if (i > last)
			break;

		struct upid *upid = (void *)pid + bpf_core_field_offset(pid->numbers) +
				    i * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(upid, ns, ns.inum) == settings.pid_namespace)
			return BPF_CORE_READ(upid, nr);
	}
	return 0;
}

/* 0 for the idle task, and outside the recorder's namespace. */
__noinline __u32 process_id(__u64 task)
{
	return visible_id(BPF_CORE_READ((struct task_struct *)task, group_leader, thread_pid));
}

static __always_inline __u8 *following_of(__u32 pid)
{
	__u32 word = pid / sizeof(__u64);
	__u8 *bytes = bpf_map_lookup_elem(&following, &word);

	if (!bytes)
		return NULL;
	/* The verifier refuses an addition that has been moved above the test. */
	barrier_var(bytes);
	return bytes + pid % sizeof(__u64);
}

/* The recorder never is: each sample that it wrote could set off another. */
__noinline int is_target(void)
{
	__u32 pid = process_id(bpf_get_current_task());

	if (!pid || pid == settings.recorder_pid || scope == WIRE_SCOPE_NONE)
		return false;
	if (scope == WIRE_SCOPE_CGROUP)
		return bpf_current_task_under_cgroup(&target_cgroup, 0) == 1;

	const __u8 *state = following_of(pid);

	return scope == WIRE_SCOPE_ALL || (state && *state == WIRE_FOLLOWED);
}

/* CPUs that race for a second's last place may all get it. */
__noinline int within_rate_limit(__u32 trigger, __u64 now)
{
	struct wire_window *window = &windows[trigger % WIRE_TRIGGER_LIMIT];

	if (now >= window->end_ns)
		*window = (struct wire_window){.end_ns = now + NS_PER_SECOND};
	if (window->hits >= settings.rate_limit) {
		__sync_fetch_and_add(&skipped_samples, 1);
		return false;
	}
	__sync_fetch_and_add(&window->hits, 1);
	return true;
}

__u64 lost_samples = 0;

/* It takes records to the recorder. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

static __always_inline __u64 wakeup_flag(void)
{
	bool wake = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >= settings.wakeup_size;

	return wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

#endif
