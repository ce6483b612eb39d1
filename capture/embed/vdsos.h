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

#endif
