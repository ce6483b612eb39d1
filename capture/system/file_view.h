/* A mapping of a file that its owner may cut short at any moment. Each thread can have one. */
#ifndef CAPTURE_SYSTEM_FILE_VIEW_H
#define CAPTURE_SYSTEM_FILE_VIEW_H

#include "formats/base/file.h"

#include <signal.h>
#include <time.h>

/* All zeroes is a closed one. It must not move. */
struct file_view {
	struct blob content, region;
	volatile sig_atomic_t cut; /* the file shrank, and all of the content now reads as zeroes */
	bool sheds;
	timer_t timer;
	bool was_blocked; /* SIGBUS, in the thread that opened it */
};

/* Close the view after a failure too. */
int file_view_open(struct file_view *view, int fd, const char *name, uint64_t size,
		   struct unspool_error *error);
int file_view_open_path(struct file_view *view, const char *path, struct unspool_error *error);

/* From now on, pages that this thread has read don't stay resident. It interrupts sleeps. */
int file_view_shed(struct file_view *view, struct unspool_error *error);

void file_view_close(struct file_view *view);

#endif
