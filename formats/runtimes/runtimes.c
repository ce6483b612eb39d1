#include "formats/runtimes/runtimes.h"

static const struct runtime_files *const runtimes[] = {
	&go_files,
};

bool runtimes_need_section(const struct elf_image *image, const struct elf_section *section)
{
	for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++)
		if (runtimes[i]->needs_section(image, section))
			return true;
	return false;
}
