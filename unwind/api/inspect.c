/* What more can be asked about the last sample: each frame's contents. */
#include "unwind/api/input.h"

int unspool_frames(const struct unspool_stack *stack, size_t first, size_t count,
		   const struct unspool_frame **frames, struct unspool_error *error)
{
	struct unspool_origin *origin = stack->origin;

	*frames = NULL;
	if (!range_fits(first, count, stack->step_count))
		return fail_usage(error, "the stack has only %zu steps", stack->step_count);
	if (!count)
		return 0;
	if (!frames_of_steps(origin->space, stack->steps + first, count, &origin->frames))
		return fail_memory(error);
	*frames = origin->frames.items;
	return (int)origin->frames.count;
}

static bool is_native(const struct unspool_frame *frame)
{
	return frame->method != UNSPOOL_METHOD_KERNEL && frame->method != UNSPOOL_METHOD_RUNTIME;
}

/* Pairs the stack's frames with those of a new walk, as far as the two agree. */
static int pair_frames(struct inspection *inspection, const struct unspool_stack *stack,
		       struct unspool_error *error)
{
	const struct live_thread *thread = &inspection->inspector.thread;
	size_t native = 0, first = 0;

	if (!vector_reserve(&inspection->places, stack->frame_count))
		return fail_memory(error);
	for (size_t i = 0; i < stack->frame_count; i++) {
		inspection->places.items[i] = (struct frame_place){0};
		if (!is_native(&stack->frames[i]) || stack->frames[i].inlined)
			continue;
		if (native >= thread->frames.count ||
		    thread->frames.items[native].found.pc != stack->frames[i].pc)
			native = SIZE_MAX - 1;

		size_t levels = 0;

		for (size_t j = i + 1; native < thread->frames.count && j-- > first;)
			if (is_native(&stack->frames[j]))
				inspection->places.items[j] =
					(struct frame_place){native, levels++, 0};
		for (; first <= i; first++)
			inspection->places.items[first].levels =
				is_native(&stack->frames[first]) ? levels : 0;
		native += native < thread->frames.count;
	}
	return 0;
}

static int find_place(struct unspool_input *input, size_t frame, struct frame_place *place,
		      struct unspool_error *error)
{
	struct inspection *inspection = &input->inspection;
	struct inspector *inspector = &inspection->inspector;

	TRY(input_require_sample(input, error));
	if (frame >= input->stack->frame_count)
		return fail_usage(error, "the stack has no frame %zu", frame);
	if (inspector->finder_number != input->spaces.finder->number)
		inspector_forget(inspector);
	inspector->finder_number = input->spaces.finder->number;
	if (inspection->sample_number != input->summary.samples) {
		TRY(live_thread_load(&inspector->thread, &input->unwinder->cache,
				     input->origin.space, input->stack->sample,
				     &input->unwinder->trace, error));
		TRY(pair_frames(inspection, input->stack, error));
		inspection->sample_number = input->summary.samples;
	}
	*place = inspection->places.items[frame];
	return 0;
}

int unspool_variables(struct unspool_input *input, size_t frame,
		      const struct unspool_variable **variables, struct unspool_error *error)
{
	struct inspection *inspection = &input->inspection;
	struct frame_place place;

	*variables = NULL;
	TRY(find_place(input, frame, &place, error));
	if (!place.levels)
		return 0;
	TRY(variables_list(&inspection->variables, &inspection->inspector, place.native,
			   place.level, place.levels, error));
	*variables = inspection->variables.list.items;
	inspection->asked = true;
	inspection->answered |= inspection->variables.list.count > 0;
	return (int)inspection->variables.list.count;
}

int unspool_frame_registers(struct unspool_input *input, size_t frame,
			    const struct unspool_register **registers, struct unspool_error *error)
{
	struct inspection *inspection = &input->inspection;
	const struct live_thread *thread = &inspection->inspector.thread;
	struct frame_place place;
	int count = 0;

	*registers = inspection->registers;
	TRY(find_place(input, frame, &place, error));
	for (size_t i = 0; place.levels && i < REGISTER_COUNT; i++) {
		const struct registers *known = &thread->frames.items[place.native].registers;

		if (known->known & BIT(i) && thread->machine->register_names[i])
			inspection->registers[count++] = (struct unspool_register){
				thread->machine->register_names[i], known->value[i]};
	}
	return count;
}

void inspection_free(struct inspection *inspection)
{
	inspector_forget(&inspection->inspector);
	free(inspection->inspector.thread.frames.items);
	variables_free(&inspection->variables);
	free(inspection->places.items);
}
