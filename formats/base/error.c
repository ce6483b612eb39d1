#include "formats/base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

void error_set(struct unspool_error *error, enum unspool_status status, const char *format, ...)
{
	va_list arguments;

	error->status = status;
	error->system_errno = 0;
	va_start(arguments, format);
	vsnprintf(error->message, sizeof(error->message), format, arguments);
	va_end(arguments);
}

void error_set_errno(struct unspool_error *error, const char *format, ...)
{
	int number = errno;
	char context[sizeof(error->message) - 128], reason[128];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(context, sizeof(context), format, arguments);
	va_end(arguments);
	error_set(error, UNSPOOL_ERROR_SYSTEM, "%s: %s", context,
		  strerror_r(number, reason, sizeof(reason)));
	error->system_errno = number;
}

int error_prefix(struct unspool_error *error, const char *context)
{
	struct unspool_error inner = *error;

	error_set(error, inner.status, "%s: %s", context, inner.message);
	error->system_errno = inner.system_errno;
	return error->status;
}

bool error_is_fatal(const struct unspool_error *error)
{
	int number = error->system_errno;

	return error->status == UNSPOOL_ERROR_MEMORY || number == ENOMEM || number == EMFILE ||
	       number == ENFILE || number == ENOSPC;
}
