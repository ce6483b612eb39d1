/*
 * The root folders of recent chroots and containers: where to look for the files of a process that
 * has gone. They are guesses, so whatever is found under one must be checked.
 */
#ifndef CAPTURE_EMBED_ROOTS_H
#define CAPTURE_EMBED_ROOTS_H

#include "formats/base/error.h"

#define ROOT_LIMIT 16

struct root {
	uint64_t identity;
	char *path;
	int fd;		 /* holds a container's for a moment, and `path` leads to it; or -1 */
	uint32_t member; /* a thread that was in it, and may still be */
	uint64_t seen_ns;
};

/* Starts as all zeroes. */
struct roots {
	struct root items[ROOT_LIMIT]; /* the most recently seen first */
	size_t count;
};

/* Each does nothing for the recorder's own root, or for one that can't be reached. */
int roots_note_thread(struct roots *roots, uint32_t tid, struct unspool_error *error);
int roots_note_path(struct roots *roots, const char *path, struct unspool_error *error);

/* Stops holding those that haven't been seen lately. */
void roots_sweep(struct roots *roots, uint64_t now);

void roots_free(struct roots *roots);

#endif
