#include "capture/output/stream.h"

#include "capture/system/waiter.h"
#include "formats/base/file.h"

#include <limits.h>
#include <poll.h>

#define POLL_MS 100
#define PATIENCE_MS 2000

static int wait_for_room(struct waiter *waiter, int fd, const char *name,
			 struct unspool_error *error)
{
	struct pollfd room = {.fd = fd, .events = POLLOUT};

	for (int waited = 0, ready = poll(&room, 1, 0); ready <= 0; waited += POLL_MS) {
		waiter_take_signal(waiter);
		if (waiter->insisted || (waiter->signal && waited >= PATIENCE_MS))
			return fail(error, "gave up waiting for the reader of %s", name);
		if (!waiter->signal)
			waited = 0;
		ready = poll(&room, 1, POLL_MS);
	}
	return 0;
}

/*
 * O_NONBLOCK would affect every process that shares the descriptor. But one that is ready takes
 * PIPE_BUF bytes without blocking.
 */
int stream_write(void *context, int fd, const char *name, const void *data, size_t size,
		 struct unspool_error *error)
{
	for (size_t at = 0; at < size; at += PIPE_BUF) {
		TRY(wait_for_room(context, fd, name, error));
		TRY(file_write(fd, name, (const uint8_t *)data + at, MIN(size - at, PIPE_BUF),
			       error));
	}
	return 0;
}
