/* What the two ends of a call have in common, and no other call that is under way has. */
#ifndef BPF_CALL_KEY_H
#define BPF_CALL_KEY_H

#include "bpf/runtimes/go.h"

/* A thread is in at most one call of the first two kinds. The slot of a uprobe is its layer. */
#define SYSCALL_SLOT 0xffffffff
#define ALLOCATOR_SLOT 0xfffffffe
#define FIRST_KPROBE_SLOT 0x80000000

/* A word of the registers at a probe, given their address. */
__noinline __u64 word_at_probe(__u64 registers, __u32 native, __u32 compat)
{
	return task_is_32_bit(bpf_get_current_task_btf())
		       ? (__u32)register_at((void *)registers, compat)
		       : register_at((void *)registers, native);
}

#define USER_REGISTER(registers, name) \
	word_at_probe(registers, settings.native.name, settings.compat.name)

static __always_inline __u64 user_word_size(void)
{
	return task_is_32_bit(bpf_get_current_task_btf()) ? 4 : 8;
}

static __always_inline struct wire_call_key call_key(__u64 sp, __u32 slot)
{
	return (struct wire_call_key){.owner = bpf_get_current_pid_tgid(),
				      .sp = sp,
				      .site = slot,
				      .program = bpf_get_current_task_btf()->self_exec_id};
}

/* A goroutine's stack can move, and a coroutine can go on in another thread. */
__noinline int key_of_frame(struct wire_call_key *key, __u64 registers, __u64 sp, __u32 layer)
{
	if (!key)
		return 0;
	*key = call_key(sp, layer);
	key->owner &= ~0xffffffffULL;
	if (!settings.probes_goroutines)
		return 0;

	__u64 word = user_word_size();
	__u64 goroutine = running_goroutine(USER_REGISTER(registers, task), word);
	struct range stack = go_stack(goroutine, word);

	if (goroutine && contains(stack, sp)) {
		key->task = goroutine;
		key->sp = stack.end - sp;
	}
	return 0;
}

/*
 * For a call that is beginning, given the address of the probe's registers. Returns its sample's
 * flags: a call that is on the thread's own stack ends with the thread.
 */
__noinline __u32 key_of_entry(struct wire_call_key *key, __u64 registers, __u32 slot)
{
	if (!key)
		return 0;
	if (slot >= FIRST_KPROBE_SLOT) {
		*key = call_key(slot < ALLOCATOR_SLOT
					? register_at((void *)registers, settings.native.sp)
					: 0,
				slot);
		return 0;
	}

	__u64 sp = USER_REGISTER(registers, sp);

	key_of_frame(key, registers, sp, slot);
	return key->task || !own_stack_top(bpf_get_current_task_btf(), sp, user_word_size())
		       ? WIRE_CALL_MAY_MOVE
		       : 0;
}

#endif
