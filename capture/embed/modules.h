/* Finds out which build of which file a map shows. Every new map passes through here. */
#ifndef CAPTURE_EMBED_MODULES_H
#define CAPTURE_EMBED_MODULES_H

#include "capture/embed/embedder.h"
#include "capture/embed/exec_files.h"
#include "capture/system/proc.h"
#include "formats/base/file.h"
#include "formats/elf/image.h"
#include "formats/spool/file.h"

/* The vDSOs, which no disk holds. A kernel has one for each word size of its programs. */

/* Starts as all zeroes. */
struct vdsos {
	struct vdso {
		struct blob content;
		struct unspool_id id;
		bool was_sought;
	} by_width[2];		 /* that of 32-bit programs first */
	struct spool_file *file; /* that they have been attached to, or NULL */
};

/* Reads the recorder's own. */
int vdsos_open(struct vdsos *vdsos, struct unspool_error *error);

/* Gives a map of one its ID. The other kind than the recorder's is fetched on first need. */
int vdsos_identify(struct vdsos *vdsos, struct unspool_map *map, struct unspool_error *error);

/* Writes those that are known, and from now on any that becomes so. */
int vdsos_attach(struct vdsos *vdsos, struct spool_file *file, struct unspool_error *error);

void vdsos_close(struct vdsos *vdsos);

/* Looks into files of code. All zeroes is none. */
struct module_watcher {
	/* Once for each part of a file that is mapped. Returns a number for the next, or 0. */
	int (*inspect)(void *context, const struct elf_image *image, const struct unspool_map *map,
		       struct unspool_error *error);
	/* For each map of a part that was given a number. */
	int (*mapped)(void *context, int number, uint32_t tid, const struct unspool_map *map,
		      struct unspool_error *error);
	void *context;
};

struct module_identity {
	struct unspool_id id;
	uint64_t elf_offset;
	uint64_t fingerprint; /* of the file */
	int number;	      /* the watcher's */
	bool is_foreign;      /* its code can't be unwound */
};

/* Starts as all zeroes. */
struct modules {
	struct table known; /* hash of a file's state and a map's offset -> index + 1 */
	VECTOR(struct module_identity) identities;
	struct vdsos vdsos;	 /* the caller opens and attaches them */
	uint32_t asking_tid;	 /* whose map is being identified */
	struct table foreign;	 /* what modules_name_foreign has named */
	struct exec_files execs; /* the caller opens, reads and sweeps it */
	struct roots roots;
	struct embedder *embedder; /* is offered each file; may be NULL */
	struct module_watcher watcher;
	struct table inspected; /* hash of an ID and a map's offset -> the watcher's number + 1 */
};

/* Says once, on standard error, that a thread can't be unwound: in a file, or if that is NULL at
 * all. */
int modules_name_foreign(struct modules *modules, uint32_t tid, const char *path,
			 struct unspool_error *error);

/*
 * Fills in the ID and elf_offset of a thread's map, unless it has an ID already. A file that can
 * no longer be reached is left without one.
 */
int modules_identify(struct modules *modules, uint32_t tid, struct maps_line *line,
		     struct unspool_error *error);

/* For the embedder; the context is the modules. */
file_seeker modules_seek;

void modules_close(struct modules *modules);

/*
 * Knows a file's code again after a program has moved it to anonymous or huge pages. Takes maps of
 * a thread that modules_identify has seen, in ascending order. Each that has no ID, and holds the
 * code of a file that is mapped around it, becomes a map of that file. Its path then points into
 * `text`.
 */
int moved_code_restore(struct modules *modules, uint32_t tid, struct maps_line *lines, size_t count,
		       struct buffer *text, struct unspool_error *error);

#endif
