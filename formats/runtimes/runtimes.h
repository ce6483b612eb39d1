/* What both programs know of the files of language runtimes. Each has a folder here. */
#ifndef FORMATS_RUNTIMES_RUNTIMES_H
#define FORMATS_RUNTIMES_RUNTIMES_H

#include "formats/elf/image.h"

struct runtime_files {
	/* Whether a reduced copy of a file must keep one of its sections for the runtime. */
	bool (*needs_section)(const struct elf_image *image, const struct elf_section *section);
};

extern const struct runtime_files go_files;

/* Whether any runtime does. */
bool runtimes_need_section(const struct elf_image *image, const struct elf_section *section);

#endif
