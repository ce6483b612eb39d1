/* For tests that make profiles of frames that no recording has. */
#ifndef TESTS_UNIT_FRAMES_H
#define TESTS_UNIT_FRAMES_H

#include "unwind/profile/profile.h"

/* Returns the node of a list of frames, innermost first. */
static inline int profile_find_node(struct profile *profile, const struct unspool_frame *frames,
				    size_t count, struct unspool_error *error)
{
	int node = call_tree_start(&profile->tree) ? CALL_TREE_ROOT : fail_memory(error);

	while (node >= 0 && count--) {
		const int location = profile_locate(profile, &frames[count], error);

		TRY(location);
		node = call_tree_child(&profile->tree, (uint32_t)node, (uint32_t)location, error);
	}
	return node;
}

#endif
