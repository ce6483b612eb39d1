/*
 * The kernel lists each thread with the registers that it last entered with. A stack that is copied
 * between two listings belongs to those if the thread hasn't run. Only other threads are stopped.
 */
#include "capture/targets/snapshot.h"

#include "capture/arch/arch.h"
#include "capture/system/halt.h"
#include "capture/system/host.h"
#include "capture/targets/stack_copy.h"
#include "capture/triggers/list.h"

struct subject {
	struct wire_thread thread;
	struct stack_copy stack;
	struct chain_store store;
	struct chain chain;
	bool is_still, is_marked;
};

struct snapshot {
	struct sequencer *sequencer;
	const struct interpreters *interpreters;
	struct stack_copier copier;
	const struct trigger *wanted, *offcpu;
	struct snapshot_misses *misses;
	uint64_t time_ns;
	struct table is_target; /* by pid */
	struct table listed;	/* tid -> its thread in `threads` */
	thread_list threads;
	VECTOR(struct subject) subjects;
};

static void snapshot_free(struct snapshot *snapshot)
{
	vector_for_each (subject, &snapshot->subjects) {
		free((void *)subject->stack.spans->data);
		chain_store_free(&subject->store);
	}
	free(snapshot->subjects.items);
	free(snapshot->threads.items);
	free(snapshot->copier.maps.items);
	table_free(&snapshot->is_target);
	table_free(&snapshot->listed);
}

static int copy_stack(struct snapshot *snapshot, struct subject *subject,
		      struct unspool_error *error)
{
	const struct wire_thread *thread = &subject->thread;

	free((void *)subject->stack.spans->data);
	subject->stack = (struct stack_copy){0};
	subject->chain = (struct chain){0};
	if (!thread->register_count)
		return 0;
	TRY(interpreters_read_chain(snapshot->interpreters, thread, &subject->store,
				    &subject->chain, error));
	return stack_copy(&snapshot->copier, thread, &subject->stack, error);
}

static int list_by_kernel(struct snapshot *snapshot, struct unspool_error *error)
{
	struct source *source = snapshot->sequencer->source;

	TRY(source->list_threads(source, &snapshot->threads, error));
	vector_for_each (thread, &snapshot->threads) {
		if (!table_get_number(&snapshot->is_target, thread->pid))
			continue;
		if (!vector_push(&snapshot->subjects, (struct subject){.thread = *thread}))
			return fail_memory(error);

		struct subject *subject = &snapshot->subjects.items[snapshot->subjects.count - 1];

		subject->is_marked = snapshot->offcpu && strchr("SDTtI", thread->state) &&
				     source->mark_wait(source, thread->task, snapshot->time_ns);
		if (!thread->on_cpu && (snapshot->wanted || subject->is_marked))
			TRY(copy_stack(snapshot, subject, error));
	}
	TRY(source->list_threads(source, &snapshot->threads, error));
	vector_for_each (thread, &snapshot->threads)
		if (!table_put(&snapshot->listed, thread->tid, thread))
			return fail_memory(error);
	vector_for_each (subject, &snapshot->subjects) {
		const struct wire_thread *later = table_get(&snapshot->listed, subject->thread.tid);

		subject->is_still = later && !later->on_cpu && !subject->thread.on_cpu &&
				    later->switches == subject->thread.switches;
	}
	return 0;
}

static int list_by_proc(struct snapshot *snapshot, uint32_t pid, struct unspool_error *error)
{
	AUTO_FREE id_list tids = {0};
	struct proc_stat status;

	TRY(proc_threads(pid, &tids, error));
	vector_for_each (tid, &tids) {
		TRY(proc_stat(*tid, &status, error));
		if (status.is_running &&
		    !vector_push(&snapshot->subjects,
				 (struct subject){.thread = {.pid = pid,
							     .tid = *tid,
							     .state = (__u8)status.state}}))
			return fail_memory(error);
	}
	return 0;
}

static struct capture capture_of(const struct snapshot *snapshot, const struct subject *subject,
				 const struct trigger *trigger)
{
	const struct wire_thread *thread = &subject->thread;

	return (struct capture){
		.trigger = (uint32_t)(trigger - snapshot->sequencer->triggers->items),
		.extras.chain = subject->chain,
		.sample = {.time_ns = snapshot->time_ns,
			   .pid = thread->pid,
			   .tid = thread->tid,
			   .flags = (subject->stack.is_cut ? UNSPOOL_SAMPLE_STACK_CUT : 0) |
				    (thread->flags & WIRE_32_BIT ? UNSPOOL_SAMPLE_32_BIT : 0),
			   .machine = host_machine()->id,
			   .registers = {.layout = thread->register_count ? UNSPOOL_REGISTERS_ELF
									  : UNSPOOL_REGISTERS_NONE,
					 .values = {thread->registers, thread->register_count}},
			   .spans = subject->stack.spans,
			   .span_count = subject->stack.count,
			   .kernel_chain = {thread->kernel_chain, thread->kernel_depth}}};
}

/* Returns 0 if the thread has gone. One that can't be stopped is left without registers. */
static int look_by_force(struct snapshot *snapshot, struct subject *subject, struct halt *halt,
			 struct unspool_error *error)
{
	struct wire_thread *thread = &subject->thread;
	bool is_kernel_thread = thread->task && !thread->register_count;
	int stopped = is_kernel_thread
			      ? 1
			      : halt_begin(halt, thread->tid, &snapshot->misses->late, error);

	if (stopped < 0 && !error_is_fatal(error)) {
		snapshot->misses->count++;
		snapshot->misses->why = *error;
		stopped = 1;
	}
	if (stopped <= 0)
		return stopped;
	thread->kernel_depth = 0;
	thread->register_count = halt->register_count;
	memcpy(thread->registers, halt->registers, sizeof(thread->registers));
	thread->flags = halt->machine && halt->machine != host_machine() ? WIRE_32_BIT : 0;
	if (halt->machine && halt->machine->thread_pointer_word)
		thread->thread_pointer = thread->registers[halt->machine->thread_pointer_word];
	return copy_stack(snapshot, subject, error) ?: 1;
}

static int add_sample(struct snapshot *snapshot, struct subject *subject,
		      struct unspool_error *error)
{
	struct halt halt = {0};
	int found = subject->is_still ? 1 : look_by_force(snapshot, subject, &halt, error);

	halt_end(&halt);
	if (found <= 0)
		return found;

	struct capture capture = capture_of(snapshot, subject, snapshot->wanted);

	capture.extras.thread_state = (char)subject->thread.state;
	if (halt.has_vectors) {
		const struct vector_registers *vectors = &halt.machine->vectors;

		capture.extras.vectors =
			(struct unspool_words){(uint8_t *)halt.vector_note + vectors->note_offset,
					       vectors->size / sizeof(uint64_t) * vectors->count};
	}
	return sequencer_add(snapshot->sequencer, &capture, error);
}

int snapshot_take(struct sequencer *sequencer, const struct interpreters *interpreters,
		  const struct options *options, const id_list *pids,
		  struct snapshot_misses *misses, struct unspool_error *error)
{
	struct source *source = sequencer->source;
	CLEANUP(snapshot_free)
	struct snapshot snapshot = {
		.sequencer = sequencer,
		.interpreters = interpreters,
		.copier.options = options,
		.wanted = triggers_find(sequencer->triggers, TRIGGER_SNAPSHOT),
		.offcpu = triggers_find(sequencer->triggers, TRIGGER_OFFCPU)
				  ?: triggers_find(sequencer->triggers, TRIGGER_RUNQUEUE),
		.misses = misses,
		.time_ns = host_now()};

	vector_for_each (pid, pids) {
		if ((pid_t)*pid == getpid())
			continue;
		if (!source->list_threads)
			TRY(list_by_proc(&snapshot, *pid, error));
		else if (!table_put_number(&snapshot.is_target, *pid, 1))
			return fail_memory(error);
	}
	if (source->list_threads)
		TRY(list_by_kernel(&snapshot, error));
	vector_for_each (subject, &snapshot.subjects) {
		if (subject->is_marked && subject->is_still) {
			struct capture capture = capture_of(&snapshot, subject, snapshot.offcpu);

			capture.sample.weight = 0;
			TRY(source->hold_wait(source, subject->thread.task, &capture, error));
		}
		if (snapshot.wanted)
			TRY(add_sample(&snapshot, subject, error));
	}
	return 0;
}
