#include "capture/system/file_view.h"

#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#define SHED_INTERVAL_NS 500000
/* One that does nothing by default, and that nobody sends to a command. */
#define SHED_SIGNAL SIGURG
/* Zeroes after the content end any string that loses its terminator while it is being read. */
#define MARGIN (64 * KIB)

static _Thread_local struct file_view *volatile current;

static void on_bus_error(int number, siginfo_t *info, void *context)
{
	struct file_view *view = current;
	int saved = errno;

	(void)context;
	if (view && info->si_code <= 0)
		return; /* no fault: it was sent, for the command */
	if (view && (uintptr_t)info->si_addr - (uintptr_t)view->region.data < view->region.size &&
	    mmap(view->region.data, view->region.size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0) != MAP_FAILED) {
		view->cut = true;
	} else {
		signal(number, SIG_DFL);
		raise(number);
	}
	errno = saved;
}

static void on_timer(int number, siginfo_t *info, void *context)
{
	struct file_view *view = current;
	int saved = errno;

	(void)number, (void)info, (void)context;
	if (view)
		madvise(view->region.data, view->region.size, MADV_DONTNEED);
	errno = saved;
}

static void install_handlers(void)
{
	struct sigaction action = {.sa_sigaction = on_bus_error,
				   .sa_flags = SA_SIGINFO | SA_RESTART};

	sigaction(SIGBUS, &action, NULL);
	action.sa_sigaction = on_timer;
	sigaction(SHED_SIGNAL, &action, NULL);
}

/* A fault ends a process that has its signal blocked. Returns whether it was. */
static bool mask_bus_errors(int how)
{
	sigset_t set, before;

	sigemptyset(&set);
	sigaddset(&set, SIGBUS);
	pthread_sigmask(how, &set, &before);
	return sigismember(&before, SIGBUS);
}

int file_view_open(struct file_view *view, int fd, const char *name, uint64_t size,
		   struct unspool_error *error)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, install_handlers);
	errno = EFBIG;
	if (size > SIZE_MAX / 2 || blob_allocate(&view->region, size + MARGIN, error) < 0 ||
	    mmap(view->region.data, size, PROT_READ | PROT_WRITE,
		 MAP_PRIVATE | MAP_NORESERVE | MAP_FIXED, fd, 0) == MAP_FAILED)
		return fail(error, "cannot map %s: %s", name, strerror(errno));
	view->content = (struct blob){view->region.data, size};
	current = view;
	view->was_blocked = mask_bus_errors(SIG_UNBLOCK);
	return 0;
}

int file_view_open_path(struct file_view *view, const char *path, struct unspool_error *error)
{
	struct stat status;
	AUTO_CLOSE int fd = file_open_regular(path, &status, error);

	return fd < 0 ? fd : file_view_open(view, fd, path, (uint64_t)status.st_size, error);
}

int file_view_shed(struct file_view *view, struct unspool_error *error)
{
	struct sigevent event = {.sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SHED_SIGNAL};
	struct itimerspec often = {{0, SHED_INTERVAL_NS}, {0, SHED_INTERVAL_NS}};

	event._sigev_un._tid = gettid();
	view->sheds = timer_create(CLOCK_MONOTONIC, &event, &view->timer) == 0;
	if (!view->sheds || timer_settime(view->timer, 0, &often, NULL) < 0)
		return fail_errno(error, "cannot set a timer");
	return 0;
}

void file_view_close(struct file_view *view)
{
	if (view->was_blocked)
		mask_bus_errors(SIG_BLOCK);
	current = NULL;
	if (view->sheds)
		timer_delete(view->timer);
	view->sheds = view->was_blocked = false;
	blob_free(&view->region);
}
