#include "unwind/session.h"

const char *unspool_version(void)
{
	return UNSPOOL_VERSION;
}

int unspool_new(const struct unspool_options *given, struct unspool **result,
		struct unspool_error *error)
{
	struct unspool_options options = {0};

	*result = NULL;
	if (given && (given->size < sizeof(given->size) || given->size > sizeof(options)))
		return fail_usage(error,
				  "the options' size is unset, or that of a newer libunspool");
	if (given)
		memcpy(&options, given, given->size);
	if (!unspool_engine_name(options.engine))
		return fail_usage(error, "there is no engine number %d", (int)options.engine);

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
