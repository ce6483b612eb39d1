/*
 * Pairs the entries and exits of a program's functions, by where on the stack they are. No return
 * address is ever replaced.
 */
#ifndef BPF_FUNCTIONS_H
#define BPF_FUNCTIONS_H

#include "bpf/calls.h"

#define ADDRESS_BITS ((1ULL << 48) - 1) /* leaves out a signature */
#define ANY_ENTRY 1			/* as the target of a jump */
#define POPPED_ARGUMENT_LIMIT 32
#define REQUEST_SLOTS 256
#define REQUEST_INTERVAL_NS 100000000

/* Hits of borrowed probes that no call needed. The recorder takes those out if these are many. */
__u64 idle_hits = 0;
bool follows_tail_calls = true;

/* When a probe was last asked for, by a hash of its address. */
__u64 requested_ns[REQUEST_SLOTS] = {0};

/* Of the function that is being entered; or with `back`, of a call that has just returned. */
__noinline __u64 return_address_at(__u64 registers, __u64 back)
{
	if (!settings.native.call_push)
		return USER_REGISTER(registers, link) & ADDRESS_BITS;
	return user_word(USER_REGISTER(registers, sp) - back, user_word_size());
}

/* A function gives these back as it found them. */
__noinline __u32 hash_of_kept_registers(__u64 registers)
{
	__u64 kept = ABI(user_word_size() == 4, callee_saved), hash = 0;

	for (unsigned i = 0; i < ARCH_REGISTER_COUNT; i++)
		hash = (hash + (register_at((void *)registers, i) & -(kept >> i & 1))) *
		       0x9e3779b97f4a7c15;
	return hash >> 32;
}

__noinline int request_return_site(__u64 address, __u32 layer)
{
	__u64 now = bpf_ktime_get_ns(), slot = (address ^ address >> 8) % REQUEST_SLOTS;

	if (now - requested_ns[slot] < REQUEST_INTERVAL_NS)
		return 0;
	requested_ns[slot] = now;
	return request_probes(WIRE_UNPROBED_RETURN, process_id(bpf_get_current_task()), layer,
			      address);
}

/* The program will return where no probe is, or has. */
static __always_inline void lose_sight(const struct wire_call_key *key,
				       const struct wire_open_call *call)
{
	request_return_site(call->return_address, key->site);
	end_call(key, WIRE_UNTIMED, 0);
}

/* For a call that is over, though no probe saw it return. */
static __always_inline void end_unseen(const struct wire_call_key *key,
				       const struct wire_open_call *call)
{
	if (call->state & WIRE_MAY_BE_MISSED)
		lose_sight(key, call);
	else
		end_call(key, WIRE_ABANDON, 0);
}

/* Another tracer's return probe has its own address in the place of the true one. */
static __always_inline bool has_return_probe(void)
{
	return BPF_CORE_READ((struct task_struct *)bpf_get_current_task(), utask, return_instances);
}

/* Ends the call that was entered at `sp`, if it is the one returning. Returns whether it was. */
__noinline int return_from(__u64 registers, __u64 sp, __u32 layer, __u64 address, int needs_jump)
{
	struct wire_call_key key = {0};

	key_of_frame(&key, registers, sp, layer);

	const struct wire_open_call *call = bpf_map_lookup_elem(&calls, &key);

	if (!call || (needs_jump && !(call->state & WIRE_HAS_JUMPED)) ||
	    (call->return_address != (address & ADDRESS_BITS) && !has_return_probe()))
		return false;

	/* Coroutines that take turns on one stack return where another's call has begun. */
	bool is_another = call->state & WIRE_IS_CONTESTED &&
			  call->kept_registers != hash_of_kept_registers(registers);

	return end_call(&key, is_another ? WIRE_UNTIMED : WIRE_RETURN,
			USER_REGISTER(registers, result));
}

/* The same, for a function that may have moved its return address over its arguments. */
static __always_inline bool return_from_near(__u64 registers, __u64 sp, __u32 layer, __u64 address,
					     int needs_jump)
{
	for (unsigned i = 0; i <= POPPED_ARGUMENT_LIMIT; i++) {
		if (return_from(registers, sp - i * sizeof(__u64), layer, address, needs_jump))
			return true;
		if (!settings.may_pop_arguments)
			break;
	}
	return false;
}

/*
 * A handler of exceptions may jump here too, but by then has overwritten the return address. An
 * i386 function that returns a struct pops the pointer to it as well.
 */
__noinline int arrive(__u64 registers, __u32 layer)
{
	__u64 pc = USER_REGISTER(registers, pc), sp = USER_REGISTER(registers, sp);
	__u64 word = user_word_size(), back = ABI(word == 4, call_push);

	if (back == 4 && return_address_at(registers, back) != pc)
		back = 8;
	return return_address_at(registers, back) == pc &&
	       return_from_near(registers, sp - back, layer, pc, true);
}

enum entry_kind {
	ENTRY_NONE, /* as at the head of a loop */
	ENTRY_UNTIMED,
	ENTRY_NEW,
	ENTRY_CONTESTED, /* in the place of one that was left by an exception or the like */
	ENTRY_TAIL_CALL, /* from one that is under way, and ends when this does */
};

/* Settles any call that has the same key, unless this one belongs to it. */
__noinline int judge_entry(const struct wire_probe *probe, __u64 registers)
{
	struct wire_call_key key = {0};

	if (!probe || !(probe->roles & WIRE_ENTRY) || !is_target())
		return ENTRY_NONE;
	if (!settings.times_calls || !(probe->roles & WIRE_TIMED))
		return ENTRY_UNTIMED;
	key_of_entry(&key, registers, probe->layer);

	struct wire_open_call *earlier = bpf_map_lookup_elem(&calls, &key);

	if (!earlier)
		return ENTRY_NEW;

	bool is_expected =
		earlier->target == ANY_ENTRY || earlier->target == USER_REGISTER(registers, pc);
	bool is_same_frame = earlier->return_address == return_address_at(registers, 0);

	earlier->target = 0;
	if (is_same_frame && is_expected && earlier->state & WIRE_IS_LOOPING)
		return ENTRY_NONE;
	if (is_same_frame && is_expected && earlier->state & WIRE_HAS_JUMPED)
		return ENTRY_TAIL_CALL;
	/* It may have come here by jumps that nothing saw. */
	if (is_same_frame && earlier->state & WIRE_IS_ASTRAY && earlier->site != probe->site)
		end_call(&key, WIRE_UNTIMED, 0);
	else
		end_unseen(&key, earlier);
	/* Only C's convention keeps registers by which to tell two such calls apart. */
	return settings.probes_goroutines || settings.may_pop_arguments ? ENTRY_NEW
									: ENTRY_CONTESTED;
}

/* A function of its own, as each branch before the sample has that verified once more. */
__noinline __u64 number_entry(int kind)
{
	return kind >= ENTRY_NEW ? number_call() : 0;
}

/* This and the next are apart so as not to add to the small stack while a key is worked out. */
__noinline int tell_tail_call(const struct wire_open_call *outer, __u64 number, __u64 now)
{
	if (outer)
		tell_or_count(&(struct wire_outcome){now, WIRE_TAIL_CALL, outer->number,
						     now - outer->start_ns, number, 0});
	return 0;
}

__noinline int open_function(const struct wire_call_key *key, __u64 registers, __u64 number,
			     __u32 site, int kind)
{
	if (!key)
		return 0;

	struct wire_call_key copy = *key;
	struct wire_open_call call = {
		.number = number, .return_address = return_address_at(registers, 0), .site = site};

	if (kind == ENTRY_CONTESTED) {
		call.state = WIRE_IS_CONTESTED;
		call.kept_registers = hash_of_kept_registers(registers);
	}
	call.start_ns = bpf_ktime_get_ns();
	if (kind == ENTRY_TAIL_CALL)
		tell_tail_call(bpf_map_lookup_elem(&calls, &copy), number, call.start_ns);
	return open_call(&copy, &call);
}

__noinline int begin_function(const struct wire_probe *probe, __u64 registers, __u64 number,
			      int kind)
{
	struct wire_call_key key = {0};

	if (!probe || !number)
		return 0;
	key_of_entry(&key, registers, probe->layer);
	return open_function(&key, registers, number, probe->site, kind);
}

/* Returns whether there is a call that the jump belongs to. */
__noinline int jump_from(const struct wire_probe *probe, __u64 registers, __u64 sp)
{
	struct wire_call_key key = {0};

	if (!probe)
		return false;
	key_of_frame(&key, registers, sp, probe->layer);

	struct wire_open_call *call = bpf_map_lookup_elem(&calls, &key);
	__u32 roles = probe->roles;

	if (!call || (roles & WIRE_IS_BORROWED && !(call->state & WIRE_HAS_JUMPED)))
		return false;
	call->target = roles & WIRE_HAS_TARGETS	 ? ANY_ENTRY
		       : roles & WIRE_HAS_TARGET ? USER_REGISTER(registers, pc) + probe->target
		       : roles & WIRE_COMPUTED	 ? destination_of(probe, registers)
						 : 0;
	if (roles & WIRE_LOOPS || (roles & WIRE_COMPUTED && !leaves_function(probe, registers))) {
		call->state |= WIRE_IS_LOOPING;
		return true;
	}
	call->state = (call->state & ~WIRE_IS_LOOPING) | WIRE_HAS_JUMPED |
		      (roles & WIRE_IS_UNFOLLOWED ? WIRE_IS_ASTRAY : 0);
	if (!(roles & (WIRE_IS_FOLLOWED | WIRE_IS_UNFOLLOWED)) || is_probed(call->return_address))
		return true;
	if (roles & WIRE_IS_UNFOLLOWED || !follows_tail_calls)
		lose_sight(&key, call);
	else
		call->state |= WIRE_MAY_BE_MISSED;
	return true;
}

/* Takes back what the probe on a branch noted, and ends a call that its caller has gone on from. */
__noinline int correct_calls(const struct wire_probe *probe, __u64 registers, __u64 sp, __u32 role)
{
	struct wire_call_key key = {0};

	if (!probe || !(probe->roles & role))
		return 0;
	key_of_frame(&key, registers, sp, probe->layer);

	struct wire_open_call *call = bpf_map_lookup_elem(&calls, &key);

	if (!call)
		return 0;
	call->target = 0;
	if (role == WIRE_RESUMES)
		end_unseen(&key, call);
	else if (!(probe->roles & WIRE_IS_BORROWED))
		call->state &= WIRE_IS_CONTESTED;
	return 0;
}

/* Code that switches stacks may pop its return address, and jump to it. */
__noinline int leave_function(const struct wire_probe *probe, __u64 registers)
{
	if (!probe ||
	    !(probe->roles & (WIRE_RETURNS | WIRE_JUMPS | WIRE_LOOPS | WIRE_STAYS | WIRE_RESUMES)))
		return false;

	__u64 sp = USER_REGISTER(registers, sp), popped = ABI(user_word_size() == 4, call_push);

	correct_calls(probe, registers, sp, WIRE_STAYS);
	correct_calls(probe, registers, sp - popped, WIRE_RESUMES);
	if (probe->roles & (WIRE_RETURNS | WIRE_COMPUTED) &&
	    return_from_near(registers, probe->roles & WIRE_RETURNS ? sp : sp - popped,
			     probe->layer, destination_of(probe, registers),
			     probe->roles & WIRE_IS_BORROWED))
		return true;
	return probe->roles & (WIRE_JUMPS | WIRE_LOOPS) && jump_from(probe, registers, sp);
}

/* Such a probe is at no entry. */
__noinline int pass_borrowed(const struct wire_probe *probe, __u64 registers)
{
	if (probe && !(arrive(registers, probe->layer) | leave_function(probe, registers)))
		__sync_fetch_and_add(&idle_hits, 1);
	return 0;
}

#endif
