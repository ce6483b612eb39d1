#include "tests/accuracy/step/shadow.h"

#include <err.h>

static struct continuation *innermost(const struct shadow *shadow)
{
	return shadow->stack.count ? &shadow->stack.items[shadow->stack.count - 1] : NULL;
}

static void push(struct shadow *shadow, struct continuation continuation)
{
	/* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): items is set if capacity is */
	if (!vector_push(&shadow->stack, continuation))
		err(1, "cannot grow the shadow stack");
}

/* An ordinary call or return shows that the instructions before it weren't part of a jump. */
static void settle_doubts(struct shadow *shadow)
{
	size_t kept = 0;

	vector_for_each (doubt, &shadow->lost_maps)
		if (doubt->damaged && doubt->damaged <= shadow->stack.count)
			shadow->lost_maps.items[kept++] = *doubt;
	shadow->lost_maps.count = kept;
	shadow->has_jumped = false;
}

static void follow_call(struct shadow *shadow, const struct cpu *cpu)
{
	struct continuation *caller = innermost(shadow);
	unsigned long slot = caller && !caller->slot ? cpu_slot_of_caller(cpu, caller) : 0;

	if (slot && cpu_peek_code_address(cpu, slot) == caller->pc)
		caller->slot = slot;
	push(shadow, cpu_return(cpu));
	settle_doubts(shadow);
}

/* A jump that leaves no frame at all is a loader's, which restores no registers beforehand. */
static void follow_non_local_jump(struct shadow *shadow, const struct cpu *cpu)
{
	while (shadow->stack.count && cpu->sp >= innermost(shadow)->sp)
		shadow->stack.count--;
	vector_for_each (doubt, &shadow->lost_maps)
		if (doubt->damaged || shadow->stack.count)
			fprintf(shadow->truth, "omit %lu\n", doubt->sample);
	shadow->lost_maps.count = 0;
	shadow->has_jumped = true;
}

void shadow_follow(struct shadow *shadow, const struct cpu *cpu, enum operation done)
{
	const struct continuation *top = innermost(shadow);

	if (done == OPERATION_CALL) {
		follow_call(shadow, cpu);
	} else if (top && top->interrupted && done == OPERATION_SYSTEM_CALL) {
		shadow->stack.count--;
	} else if (top && (done == OPERATION_RETURN || done == OPERATION_INDIRECT_JUMP)) {
		/* On i386, a function that returns a struct pops its address. */
		if (cpu->pc == top->pc && cpu->sp - top->sp <= sizeof(int32_t)) {
			shadow->stack.count--;
			settle_doubts(shadow);
		} else if (done == OPERATION_RETURN || cpu_has_left(cpu, top)) {
			/* musl's siglongjmp ends with a second return from sigsetjmp. */
			follow_non_local_jump(shadow, cpu);
		}
	} else if (top && shadow->has_jumped && top->slot == top->sp - 4 && cpu->sp >= top->sp) {
		/* On i386, longjmp lands below the arguments of setjmp. */
		follow_non_local_jump(shadow, cpu);
	}
}

void shadow_enter_handler(struct shadow *shadow, const struct cpu *cpu)
{
	push(shadow, cpu_interrupted(cpu));
	push(shadow, cpu_return(cpu));
	settle_doubts(shadow);
}

static size_t damaged_depth(const struct shadow *shadow, const struct cpu *cpu)
{
	vector_for_each (call, &shadow->stack)
		if (cpu->sp > call->sp ||
		    (call->slot >= cpu->sp && cpu_peek_code_address(cpu, call->slot) != call->pc))
			return call - shadow->stack.items + 1;
	return 0;
}

void shadow_write(struct shadow *shadow, const struct cpu *cpu, unsigned long sample)
{
	fprintf(shadow->truth, "stack %lu %lx", sample, cpu->pc);
	for (size_t i = shadow->stack.count; i--;)
		fprintf(shadow->truth, " %lx", shadow->stack.items[i].pc);
	fputc('\n', shadow->truth);
	if (!vector_push(&shadow->lost_maps, (struct doubt){sample, damaged_depth(shadow, cpu)}))
		err(1, "cannot keep a sample's number");
}
