/*
 * Descriptors of the programs that recorded processes execute. fanotify hands one over even if the
 * process and the file are both gone by then. That takes CAP_SYS_ADMIN; without it there are none.
 */
#ifndef CAPTURE_EMBED_EXEC_FILES_H
#define CAPTURE_EMBED_EXEC_FILES_H

#include "formats/base/error.h"
#include "formats/base/vector.h"

#include <limits.h>
#include <sys/types.h>

struct exec_file {
	int fd;
	uint32_t pid;
	bool recorded; /* its process is known to be */
	uint64_t read_ns;
};

struct watched_mount {
	dev_t device;
	char *path;
};

/* All zeroes is a closed one, on which every function does nothing. */
struct exec_files {
	int fd;
	uint8_t *recorded; /* a bit for each process ID; NULL when closed */
	size_t limit;
	VECTOR(struct exec_file) waiting; /* for their maps, oldest first */
	VECTOR(struct watched_mount) mounts;
	/* Set-user-ID and -group-ID programs of recorded processes, whose maps never came. */
	size_t unmapped_set_id;
	uint32_t last_set_id_pid;
};

/* Watches the local file systems that are mounted now. Stays closed if that isn't allowed. */
int exec_files_open(struct exec_files *files, struct unspool_error *error);

/* Says that a process is being recorded, or that it has ended. */
void exec_files_follow(struct exec_files *files, uint32_t pid, bool recorded);

/* Takes what the kernel has queued, and returns whether some had to be left there. */
bool exec_files_read(struct exec_files *files);

/*
 * Closes, unread, the files of other processes, and those for which no map came. Every fork from
 * before `known_ns` must have been followed.
 */
void exec_files_sweep(struct exec_files *files, uint64_t known_ns);

/*
 * Returns the descriptor, now the caller's, of the program that a process mapped from a path, or
 * -1. `root` becomes the folder that the path starts from, or "" if that is ours or isn't known.
 */
int exec_files_take(struct exec_files *files, uint32_t pid, const char *path, char root[PATH_MAX]);

void exec_files_close(struct exec_files *files);

/*
 * The root folders of recent chroots and containers: where to look for the files of a process that
 * has gone. They are guesses, so whatever is found under one must be checked.
 */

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
