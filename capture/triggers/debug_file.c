/* Finds the separate file that has a stripped binary's symbols. */
#include "capture/triggers/binary.h"
#include "formats/base/id.h"

#include <stdio.h>

#define DEBUG_ROOT "/usr/lib/debug"

static bool try_path(const struct binary *binary, struct binary *debug)
{
	struct unspool_error ignored;

	if (binary_open(debug, &ignored) == 0 &&
	    id_equal(&debug->image.build_id, &binary->image.build_id))
		return true;
	binary_close(debug);
	return false;
}

bool binary_find_debug_file(const struct binary *binary, struct binary *debug)
{
	static const char *const places[][2] = {{"", ""}, {"", ".debug/"}, {DEBUG_ROOT, ""}};
	const struct elf_section *section = elf_image_section(&binary->image, ".gnu_debuglink");
	struct cursor link =
		cursor_over(section ? section->data : NULL, section ? section->header.sh_size : 0);
	const char *name = path_base(cursor_string(&link));
	struct id_text id = id_text(&binary->image.build_id);
	AUTO_FREE char *path = realpath(binary->path, NULL);

	if (!binary->image.build_id.size)
		return false;
	snprintf(debug->path, sizeof(debug->path), DEBUG_ROOT "/.build-id/%.2s/%s.debug", id.text,
		 id.text + 2);
	if (try_path(binary, debug))
		return true;
	for (size_t i = 0; path && *name && i < ARRAY_SIZE(places); i++) {
		snprintf(debug->path, sizeof(debug->path), "%s%.*s%s%s", places[i][0],
			 (int)(path_base(path) - path), path, places[i][1], name);
		if (try_path(binary, debug))
			return true;
	}
	return false;
}
