/* The buffer that takes records to the recorder. */
#ifndef BPF_RING_H
#define BPF_RING_H

#include "bpf/stacks.h"

__u64 lost_samples = 0;

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} samples SEC(".maps");

static __always_inline __u64 wakeup_flag(void)
{
	bool wake = bpf_ringbuf_query(&samples, BPF_RB_AVAIL_DATA) >= settings.wakeup_size;

	return wake ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP;
}

#endif
