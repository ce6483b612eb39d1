#include "formats/in/reader.h"

#include <stdarg.h>
#include <stdio.h>

#define WARNINGS_KEPT 20

void reader_warn(struct reader *reader, const char *format, ...)
{
	char message[1024] = "further warnings are left out";
	va_list arguments;

	if (reader->warnings.count > WARNINGS_KEPT)
		return;
	va_start(arguments, format);
	if (reader->warnings.count < WARNINGS_KEPT)
		vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);

	const char *copy = strings_intern(&reader->strings, message);

	/* Without memory the words are lost, but `damaged` still tells. */
	(void)(copy && vector_push(&reader->warnings, copy));
}

int reader_next(struct reader *reader, struct event *event, struct unspool_error *error)
{
	struct unspool_sample *sample = &event->sample;
	typeof(reader->inferred) *last = &reader->inferred;
	int status = reader->format->next(reader, event, error);

	if (status <= 0 || event->kind != EVENT_SAMPLE || sample->kind)
		return status;
	if (!last->kind || last->name != sample->event || last->unit != sample->unit)
		*last = (typeof(*last)){sample->event, sample->unit,
					event_kind_infer(sample->event, sample->unit)};
	sample->kind = last->kind;
	sample->wall_time_ns = recording_wall_time(&reader->recording, sample->time_ns);
	return 1;
}
