/*
 * One build ID can stand for several layouts: patchelf and objcopy move code in the file, and
 * prelink moves it in memory. These tell where the code is in the copy at hand.
 */
#ifndef UNWIND_MODULES_LAYOUT_H
#define UNWIND_MODULES_LAYOUT_H

#include "formats/elf/image.h"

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
