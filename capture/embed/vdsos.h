/* The vDSOs, which no disk holds. A kernel has one for each word size of its programs. */
#ifndef CAPTURE_EMBED_VDSOS_H
#define CAPTURE_EMBED_VDSOS_H

#include "formats/base/file.h"
#include "formats/spool/file.h"

/* Starts as all zeroes. */
struct vdsos {
	struct vdso {
		struct blob content;
		struct unspool_id id;
	} by_width[2];		 /* that of 32-bit programs first */
	struct spool_file *file; /* that they have been attached to, or NULL */
};

/* Reads the recorder's own. */
int vdsos_open(struct vdsos *vdsos, struct unspool_error *error);

/* Gives a thread's map of one its ID. The other kind is read from the first thread that lives. */
int vdsos_identify(struct vdsos *vdsos, uint32_t tid, struct unspool_map *map,
		   struct unspool_error *error);

/* Writes those that are known, and from now on any that becomes so. */
int vdsos_attach(struct vdsos *vdsos, struct spool_file *file, struct unspool_error *error);

void vdsos_close(struct vdsos *vdsos);

#endif
