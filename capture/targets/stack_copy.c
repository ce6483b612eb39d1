#include "capture/targets/stack_copy.h"

#include "capture/arch/arch.h"

#define OUTERMOST_SIZE (16 * KIB)
#define CONTROL_BLOCK_REACH (4 * KIB)

static int turn_to(struct stack_copier *copier, uint32_t pid, uint32_t tid,
		   struct unspool_error *error)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	struct proc_stat status;
	struct maps_line line;

	TRY(proc_stat(tid, &status, error));
	TRY(proc_read(&text, error, "/proc/%u/maps", tid));
	copier->pid = text.size ? pid : 0;
	copier->start_stack = status.start_stack;
	copier->maps.count = 0;
	for (char *rest = (char *)text.data; proc_next_map(&rest, &line);)
		if (!vector_push(&copier->maps, (struct unspool_map){.start = line.map.start,
								     .end = line.map.end}))
			return fail_memory(error);
	return 0;
}

const struct machine *machine_of_thread(const struct wire_thread *thread)
{
	return (thread->flags & WIRE_32_BIT ? host_machine()->compat.machine : NULL)
		       ?: host_machine();
}

/* Every C library's control block has a word that points to itself. Returns the last, or 0. */
static uint64_t find_control_block(uint32_t tid, size_t word_size, uint64_t end)
{
	uint8_t bytes[CONTROL_BLOCK_REACH];
	const uint64_t start = end - sizeof(bytes);

	for (size_t at = proc_read_memory(tid, start, sizeof(bytes), bytes); at >= word_size;) {
		at -= word_size;
		if ((word_size == 8 ? load_u64(bytes + at) : load_u32(bytes + at)) == start + at)
			return start + at;
	}
	return 0;
}

int stack_copy(struct stack_copier *copier, const struct wire_thread *thread,
	       struct stack_copy *copy, struct unspool_error *error)
{
	const struct machine *machine = machine_of_thread(thread);
	const uint64_t sp = thread->registers[host_word(machine, machine->sp)];
	uint64_t thread_pointer = thread->thread_pointer;

	*copy = (struct stack_copy){0};
	if (copier->pid != thread->pid)
		TRY(turn_to(copier, thread->pid, thread->tid, error));

	size_t before = count_at_most(copier->maps.items, copier->maps.count,
				      sizeof(*copier->maps.items), sp);
	struct unspool_map map = before ? copier->maps.items[before - 1] : (struct unspool_map){0};

	if (sp >= map.end)
		return 0;
	if (!thread_pointer && map.end - sp > copier->options->unknown_stack_size)
		thread_pointer = find_control_block(thread->tid, machine->word_size, map.end);

	/* The environment lies above the main stack, and a control block above any other. */
	uint64_t top = copier->start_stack - sp < map.end - sp
			       ? copier->start_stack + machine->word_size
		       : thread_pointer - sp < map.end - sp ? thread_pointer
							    : map.end;
	uint64_t start = MAX(sp - machine->red_zone, map.start);
	uint64_t size = MIN(top - start, top == map.end ? copier->options->unknown_stack_size
							: copier->options->stack_size);
	/* The outermost frames may lie beyond a huge one, as those of Ruby's threads do. */
	uint64_t rest = top == map.end ? 0 : MIN(top - start - size, OUTERMOST_SIZE);
	uint8_t *bytes = malloc(size + rest + 1);

	if (!bytes)
		return fail_memory(error);
	*copy = (struct stack_copy){
		{{start, proc_read_memory(thread->tid, start, size, bytes), bytes},
		 {top - rest,
		  rest ? proc_read_memory(thread->tid, top - rest, rest, bytes + size) : 0,
		  bytes + size}},
		.is_cut = size + rest < top - start};
	copy->count = copy->spans[0].size ? 1 + (copy->spans[1].size > 0) : 0;
	return 0;
}
