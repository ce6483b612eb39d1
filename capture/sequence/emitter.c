#include "capture/sequence/emitter.h"

/* CPUs race for places in a buffer; the loser's time moves up by the moment that it lost by. */
int emitter_emit(struct emitter *emitter, struct event event, struct unspool_error *error)
{
	event.time_ns = emitter->time_ns = MAX(emitter->time_ns, event.time_ns);
	if (event.kind == EVENT_SAMPLE)
		event.sample.time_ns = event.time_ns;
	if (event.kind == EVENT_LOSS)
		emitter->lost[event.loss.kind] += event.loss.count;
	if (event.kind == EVENT_MAP && emitter->wants_strings)
		TRY(literals_add_file(&emitter->literals, event.pid, event.map.path, error));
	TRY(jit_files_observe(&emitter->jit, &event, error));
	if (event.kind == EVENT_SAMPLE)
		spool_writer_set_generation(emitter->writer, event.pid,
					    jit_files_generation(&emitter->jit, event.pid));
	return spool_writer_add(emitter->writer, &event, error);
}

void emitter_free(struct emitter *emitter)
{
	literals_free(&emitter->literals);
	jit_files_free(&emitter->jit);
}
