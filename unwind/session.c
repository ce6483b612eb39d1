#include "unwind/session.h"

const char *unspool_version(void)
{
	return UNSPOOL_VERSION;
}

int options_copy(void *options, size_t size, const void *given, struct unspool_error *error)
{
	size_t given_size = given ? *(const size_t *)given : 0;

	if (given && (given_size < sizeof(given_size) || given_size > size))
		return fail_usage(error,
				  "the options' size is unset, or that of a newer libunspool");
	if (given)
		memcpy(options, given, given_size);
	return 0;
}

int unspool_new(const struct unspool_options *given, struct unspool **result,
		struct unspool_error *error)
{
	struct unspool_options options = {0};

	*result = NULL;
	TRY(options_copy(&options, sizeof(options), given, error));
	struct unspool *session = calloc(1, sizeof(*session));

	if (!session)
		return fail_memory(error);
	session->flags = options.flags;
	session->engine = options.engine;

	int status = finder_init(&session->finder, &options, error);

	if (status < 0)
		unspool_free(session);
	else
		*result = session;
	return status;
}

void unspool_free(struct unspool *session)
{
	if (session)
		finder_free(&session->finder);
	free(session);
}
