/* Follows threads from when they leave a CPU, through their waking, until they run again. */
#ifndef BPF_WAITS_H
#define BPF_WAITS_H

#include "bpf/sample.h"

/* Task -> when it left its CPU, for those whose sample awaits its weight. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__type(key, __u64);
	__type(value, __u64);
} blocked SEC(".maps");

/* A wait whose waking is lost is given up, as its parts could not be told apart. */
__noinline int note_wait(__u64 task, __u64 now, __u64 kind)
{
	struct wire_resume resume = {now, kind, task};

	if (!bpf_map_lookup_elem(&blocked, &task))
		return 0;

	bool is_lost = bpf_ringbuf_output(&samples, &resume, sizeof(resume), wakeup_flag()) < 0;

	if (is_lost)
		__sync_fetch_and_add(&lost_samples, 1);
	if (is_lost || kind == WIRE_RESUME)
		bpf_map_delete_elem(&blocked, &task);
	return 0;
}

/* One more than the number of the trigger that wants the current thread's wait, or 0. */
__noinline __u32 trigger_of_wait(int preempted, __u64 now)
{
	__u64 task = bpf_get_current_task();
	unsigned state = bpf_get_current_task_btf()->__state;
	__u32 trigger = preempted || !state ? settings.runqueue_trigger
					    : settings.offcpu_trigger ?: settings.runqueue_trigger;

	if (!trigger || state & TASK_DEAD || !is_target())
		return 0;
	if (bpf_map_update_elem(&blocked, &task, &now, BPF_ANY) == 0)
		return trigger;
	__sync_fetch_and_add(&lost_samples, 1);
	return 0;
}

#endif
