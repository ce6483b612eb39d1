/* Sends the frames of a thread's interpreter, and once each the objects that name them. */
#ifndef BPF_RUNTIMES_CHAIN_H
#define BPF_RUNTIMES_CHAIN_H

#include "bpf/ring.h"
#include "bpf/runtimes/recipe.h"

#define SENT_SLOTS 65536
#define THREAD_SLOTS 8192

__u32 has_homes = 0;
__u64 object_generation = 0; /* the recorder changes it to have all objects sent again */

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct wire_recipe);
} recipes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1);
	__type(key, __u64);
	__type(value, struct wire_home);
} homes SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct workbench);
} workbenches SEC(".maps");

/* These two need no lock, as a slot that is overwritten only costs the work again. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} sent_keys SEC(".maps");

struct remembered {
	__u64 thread, value;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, THREAD_SLOTS);
	__type(key, __u32);
	__type(value, struct remembered);
} searches SEC(".maps");

static __always_inline void send_object(struct workbench *bench, const struct wire_recipe *recipe,
					__u64 key)
{
	__u64 *sent = bpf_map_lookup_elem(&sent_keys, &(__u32){key % SENT_SLOTS});

	if (!sent || *sent == key)
		return;
	bench->object_size = 0;
	bench->object.time_ns = bench->chain.time_ns;
	bench->object.kind = WIRE_OBJECT;
	bench->object.key = key;
	bench->registers[WIRE_FAILED] = 0;
	run_part(bench, recipe, WIRE_OBJECT_PART);

	__u64 size = __builtin_offsetof(struct wire_object, pieces) + bench->object_size;

	barrier_var(size);
	if (size <= sizeof(bench->object) &&
	    !bpf_ringbuf_output(&samples, &bench->object, size, BPF_RB_NO_WAKEUP) &&
	    !bench->registers[WIRE_FAILED])
		*sent = key;
}

/* The registers are all of the state, so they repeat if the frames lead in a circle. */
__noinline int is_in_circle(struct workbench *bench)
{
	if (!bench)
		return 0;

	__u64 count = bench->chain.count, difference = 0;

	for (int i = 0; i < WIRE_RECIPE_REGISTERS; i++)
		difference |= bench->registers[i] ^ bench->earlier[i];
	if (!(count & (count - 1)))
		__builtin_memcpy(bench->earlier, bench->registers, sizeof(bench->earlier));
	return count > 1 && !difference;
}

/* Returns whether there are more. */
__noinline int add_frame(struct workbench *bench, const struct wire_recipe *recipe)
{
	if (!bench)
		return 0;

	__u64 *registers = bench->registers;
	struct wire_frame *frame = &bench->chain.frames[bench->chain.count++ % WIRE_FRAME_LIMIT];

	registers[WIRE_CODE] = registers[WIRE_POSITION] = registers[WIRE_ANCHOR] =
		registers[WIRE_BROKEN] = registers[WIRE_FAILED] = 0;
	run_part(bench, recipe, WIRE_FRAME_PART);
	*frame = (struct wire_frame){.anchor = registers[WIRE_ANCHOR],
				     .position = registers[WIRE_POSITION],
				     .broken = registers[WIRE_BROKEN]};
	if (registers[WIRE_CODE] && !registers[WIRE_BROKEN]) {
		frame->key = wire_mix(wire_mix(bench->salt, registers[WIRE_CODE]),
				      registers[WIRE_IDENTITY]);
		send_object(bench, recipe, frame->key);
	}
	if (registers[WIRE_MORE] && !is_in_circle(bench))
		return 1;
	bench->chain.end = registers[WIRE_MORE] ? WIRE_CHAIN_CIRCLE : WIRE_CHAIN_WHOLE;
	return 0;
}

/* The verifier goes through every turn of a loop, so the long ones are loops of loops. */
#define INNER_TURNS 64

__noinline int add_frames(struct workbench *bench, const struct wire_recipe *recipe)
{
	for (int i = 0; i < INNER_TURNS; i++)
		if (!add_frame(bench, recipe))
			return 0;
	return 1;
}

__noinline int search(struct workbench *bench, const struct wire_recipe *recipe)
{
	for (int i = 0; i < INNER_TURNS; i++) {
		if (!bench || !bench->registers[WIRE_MORE] || bench->registers[WIRE_FOUND])
			return 0;
		run_part(bench, recipe, WIRE_SEARCH_PART);
	}
	return 1;
}

static __always_inline void find_frames(struct workbench *bench, const struct wire_recipe *recipe)
{
	__u64 thread = bpf_get_current_task() ^ bench->salt;
	struct remembered *last =
		bpf_map_lookup_elem(&searches, &(__u32){bench->chain.tid % THREAD_SLOTS});

	if (!last)
		return;
	bench->registers[WIRE_REMEMBERED] = last->thread == thread ? last->value : 0;
	run_part(bench, recipe, WIRE_START_PART);
	for (int i = 0; i < WIRE_SEARCH_LIMIT / INNER_TURNS; i++)
		if (!search(bench, recipe))
			break;
	*last = (struct remembered){thread, bench->registers[WIRE_REMEMBERED]};
}

__noinline int send_chain(struct workbench *bench, const struct wire_recipe *recipe)
{
	if (!bench)
		return 0;
	find_frames(bench, recipe);
	bench->chain.kind = WIRE_CHAIN;
	bench->chain.count = 0;
	bench->chain.end = bench->registers[WIRE_FOUND] ? WIRE_CHAIN_TOO_DEEP : WIRE_CHAIN_WHOLE;
	for (int i = 0; bench->registers[WIRE_FOUND] && i < WIRE_FRAME_LIMIT / INNER_TURNS; i++)
		if (!add_frames(bench, recipe))
			break;

	__u64 size = __builtin_offsetof(struct wire_chain, frames) +
		     bench->chain.count * sizeof(struct wire_frame);

	barrier_var(size);
	if (size <= sizeof(bench->chain))
		bpf_ringbuf_output(&samples, &bench->chain, size, BPF_RB_NO_WAKEUP);
	return 0;
}

/* Only programs on this CPU compete, and so a count needs no exchange. */
static __always_inline struct workbench *take_workbench(void)
{
	for (__u32 i = 0; i < WIRE_WORKBENCHES; i++) {
		struct workbench *bench = bpf_map_lookup_elem(
			&workbenches, &(__u32){bpf_get_smp_processor_id() * WIRE_WORKBENCHES + i});

		if (!bench)
			break;
		__sync_fetch_and_add(&bench->users, 1);
		if (*(volatile __u64 *)&bench->users == 1)
			return bench;
		__sync_fetch_and_add(&bench->users, -1);
	}
	return NULL;
}

/* Sets *home for this process, and returns whether it has one. */
__noinline int find_home(struct wire_home *home)
{
	struct mm_struct *mm = bpf_get_current_task_btf()->mm;
	struct wire_program program = {mm->start_code, mm->end_code, mm->start_data, mm->end_data,
				       mm->start_stack};
	const struct wire_home *found =
		bpf_map_lookup_elem(&homes, &(__u64){wire_process_key(&program)})
			?: bpf_map_lookup_elem(&homes, &(__u64){wire_program_key(&program)});

	if (!found || !home)
		return 0;
	*home = (struct wire_home){program.start_code + found->base, found->recipe};
	return 1;
}

__noinline int set_inputs(struct workbench *bench, __u64 base, __u64 machine_word)
{
	struct task_struct *task = bpf_get_current_task_btf();

	if (!bench)
		return 0;
	__builtin_memset(bench->registers, 0, sizeof(bench->registers));
	__builtin_memset(bench->line_addresses, 0, sizeof(bench->line_addresses));
	bench->registers[WIRE_ONE] = 1;
	bench->registers[WIRE_BASE] = base;
	bench->registers[WIRE_THREAD_POINTER] = arch_thread_pointer(task, task_is_32_bit(task));
	bench->registers[WIRE_ALONE] = task->signal->nr_threads == 1;
	if (machine_word - 1 < ARCH_REGISTER_COUNT)
		bench->registers[WIRE_POSITION] =
			register_at((void *)bpf_task_pt_regs(task), machine_word - 1);
	/* After a fork, two processes can make different objects that look the same. */
	bench->salt = wire_mix(
		wire_mix(wire_mix(object_generation, task->tgid), task->group_leader->start_time),
		task->self_exec_id);
	return 0;
}

/* Returns one more than the number of the process's recipe, or 0 if it has none. */
static __always_inline int follow_interpreter(__u64 time_ns, __u32 tid)
{
	struct wire_home home = {0};

	if (!find_home(&home))
		return 0;

	const struct wire_recipe *recipe = bpf_map_lookup_elem(&recipes, &(__u32){home.recipe});
	struct workbench *bench = recipe ? take_workbench() : NULL;

	if (bench) {
		bench->chain.time_ns = time_ns;
		bench->chain.tid = tid;
		set_inputs(bench, home.base, recipe->machine_word);
		send_chain(bench, recipe);
		__sync_fetch_and_add(&bench->users, -1);
	}
	return (int)home.recipe + 1;
}

#endif
