/* An opened ELF file and its memory. All zeroes is none. */
#ifndef UNWIND_MODULES_OBJECT_H
#define UNWIND_MODULES_OBJECT_H

#include "formats/elf/image.h"

struct object {
	struct blob file;
	struct elf_image image;
	char *path;	      /* NULL if it came from inside a recording or another file */
	uint64_t fingerprint; /* equal for the same content; 0 for none */
};

/* With a map, opens the ELF file that it shows, which may lie inside the file. */
int object_open(struct object *object, const char *path, const struct unspool_map *map,
		struct unspool_error *error);

/* The same for content in memory, which the object takes over even on failure. */
int object_adopt(struct object *object, struct blob content, uint64_t fingerprint,
		 const struct unspool_map *map, struct unspool_error *error);

/* The same for content that goes by a path. */
int object_adopt_as(struct object *object, const char *path, struct blob content,
		    uint64_t fingerprint, const struct unspool_map *map,
		    struct unspool_error *error);

/* Opens the MiniDebugInfo inside a binary. Leaves none if there isn't any, or it is damaged. */
int object_open_minidebug(struct object *object, const struct object *binary,
			  struct unspool_error *error);

void object_close(struct object *object);

/* The build ID, or for a file without one the hash of its content. */
struct unspool_id object_id(const struct object *object);

/* Libraries that Android runs from inside a zip archive, named as in "base.apk!/lib/x.so". */
#define APK_SEPARATOR "!/"

/*
 * One build ID can stand for several layouts: patchelf and objcopy move code in the file, and
 * prelink moves it in memory. These tell where the code is in the copy at hand.
 */

enum fit {
	FIT_NONE,
	FIT_MOVED, /* if it is the same build, the code lies elsewhere in the file */
	FIT_SAME,
};

/*
 * How a map fits an ELF file that lay at `start` in the mapped file. Unless it doesn't, sets what
 * to add to an offset in the mapped file to get an address in the image.
 */
enum fit layout_fit_map(const struct elf_image *image, const struct unspool_map *map,
			uint64_t start, uint64_t *offset_to_address);

/* The same for a file that has only names, and so no offsets. False if it doesn't fit. */
bool layout_fit_names(const struct elf_image *image, const struct unspool_map *map,
		      uint64_t *offset_to_address);

/* Equal for maps that fit any file alike. */
uint64_t layout_map_key(const struct unspool_map *map);

/* Sets debug->shift. False if the two files' code differs by more than its base. */
bool layout_align_debug_file(struct elf_image *debug, const struct elf_image *binary);

#endif
