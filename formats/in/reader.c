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
