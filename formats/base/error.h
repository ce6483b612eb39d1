/* Each function fills the error and evaluates to its negative status: `return fail(...)`. */
#ifndef FORMATS_BASE_ERROR_H
#define FORMATS_BASE_ERROR_H

#include "formats/base/common.h"
#include "formats/types.h"

PRINTF(3, 4)
void error_set(struct unspool_error *error, enum unspool_status status, const char *format, ...);

/* Appends ": " and the text for errno. */
PRINTF(2, 3) void error_set_errno(struct unspool_error *error, const char *format, ...);

/* Puts "context: " before the message. Returns the error's status. */
int error_prefix(struct unspool_error *error, const char *context);

/* Macros, so that compilers and analyzers can see that the result is negative. */
#define fail(error, ...) (error_set(error, UNSPOOL_ERROR_DATA, __VA_ARGS__), UNSPOOL_ERROR_DATA)
#define fail_usage(error, ...) \
	(error_set(error, UNSPOOL_ERROR_USAGE, __VA_ARGS__), UNSPOOL_ERROR_USAGE)
#define fail_format(error, ...) \
	(error_set(error, UNSPOOL_ERROR_FORMAT, __VA_ARGS__), UNSPOOL_ERROR_FORMAT)
#define fail_errno(error, ...) (error_set_errno(error, __VA_ARGS__), UNSPOOL_ERROR_SYSTEM)
#define fail_memory(error) \
	(error_set(error, UNSPOOL_ERROR_MEMORY, "out of memory"), UNSPOOL_ERROR_MEMORY)

/* Like TRY, for a pointer or a result that is NULL or false when memory has run out. */
#define TRY_ALLOC(result, error) TRY(likely(result) ? 0 : fail_memory(error))

/* Whether a failure is the machine's rather than the file's, so that trying another is wrong. */
bool error_is_fatal(const struct unspool_error *error);

/* For a step that may fail without harm: its status if that is a fatal failure, and otherwise 0. */
static inline int only_fatal(int status, const struct unspool_error *error)
{
	return status < 0 && error_is_fatal(error) ? status : 0;
}

#endif
