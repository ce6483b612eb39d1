#include "unwind/profile/call_tree.h"

bool call_tree_start(struct call_tree *tree)
{
	return vector_cover(&tree->nodes, CALL_TREE_ROOT);
}

int call_tree_other_child(struct call_tree *tree, uint32_t parent, uint32_t label,
			  struct unspool_error *error)
{
	const uint64_t key = (uint64_t)parent << 32 | label;
	const bool is_first = !tree->nodes.items[parent].first_child;
	const size_t known = is_first ? 0 : table_get_number(&tree->later_children, key);
	const size_t node = tree->nodes.count;

	if (known)
		return (int)known;
	if (node == INT32_MAX)
		return fail(error,
			    "the stacks have more than 2^31 distinct paths; add up fewer at once");
	if (!vector_push(&tree->nodes, (struct call_node){.parent = parent, .label = label}) ||
	    (!is_first && !table_put_number(&tree->later_children, key, node)))
		return fail_memory(error);
	if (is_first)
		tree->nodes.items[parent].first_child = (uint32_t)node;
	return (int)node;
}

bool call_tree_path(const struct call_tree *tree, uint32_t node, call_path *path)
{
	for (path->count = 0; node != CALL_TREE_ROOT; node = tree->nodes.items[node].parent)
		if (!vector_push(path, tree->nodes.items[node].label))
			return false;
	return true;
}

void call_tree_free(struct call_tree *tree)
{
	free(tree->nodes.items);
	table_free(&tree->later_children);
}
