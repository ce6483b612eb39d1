/* The few kernel fields that the program reads. libbpf finds their offsets in the kernel's BTF. */
#ifndef BPF_KERNEL_H
#define BPF_KERNEL_H

#include <linux/types.h>

#define PF_KTHREAD 0x00200000
#define PID_NAMESPACE_DEPTH 33

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
	unsigned int inum;
};

struct pid_namespace {
	struct ns_common ns;
};

struct upid {
	int nr;
	struct pid_namespace *ns;
};

struct pid {
	unsigned int level;
	struct upid numbers[1];
};

struct mm_struct {
	unsigned long start_code, start_stack, env_end, stack_vm;
};

struct vm_area_struct {
	unsigned long vm_end;
};

struct thread_struct {
	unsigned long fsbase; /* x86-64 */
	struct {
		unsigned long tp_value;
	} uw; /* arm64 */
};

struct task_struct {
	unsigned int flags;
	unsigned int in_execve : 1;
	struct mm_struct *mm;
	struct task_struct *group_leader;
	struct pid *thread_pid;
	unsigned long sas_ss_sp, sas_ss_size;
	struct thread_struct thread;
};

struct perf_event {
	struct perf_event *parent;
	__u64 id;
};

struct bpf_perf_event_data_kern {
	struct perf_event *event;
};

#pragma clang attribute pop

#endif
