/*
 * Stacks that share their outer frames. A node is a stack: its own label, innermost, and then its
 * parent's. Nodes are numbered as they are added, so a parent comes before its children.
 *
 *	int node = CALL_TREE_ROOT;
 *
 *	for (each label, outermost first)
 *		TRY(node = call_tree_child(&tree, node, label, error));
 */
#ifndef UNWIND_PROFILE_CALL_TREE_H
#define UNWIND_PROFILE_CALL_TREE_H

#include "formats/base/error.h"
#include "formats/base/table.h"
#include "formats/base/vector.h"

/* The stack of no frames. It has no label. */
#define CALL_TREE_ROOT 0

struct call_node {
	uint32_t parent, label;
	uint32_t first_child; /* or 0. Most nodes have no other, so only the others are indexed. */
	uint32_t mark;	      /* the owner's; starts at 0 */
};

/* All zeroes is an empty one. */
struct call_tree {
	VECTOR(struct call_node) nodes;
	struct table later_children; /* by parent and label */
};

/* The labels of a node, innermost first. */
typedef VECTOR(uint32_t) call_path;

/* Adds the root, unless it is there. False if memory ran out. */
bool call_tree_start(struct call_tree *tree);

int call_tree_other_child(struct call_tree *tree, uint32_t parent, uint32_t label,
			  struct unspool_error *error);

/* Returns the child with that label, which is added if it is new. The tree must have been started.
 */
static inline int call_tree_child(struct call_tree *tree, uint32_t parent, uint32_t label,
				  struct unspool_error *error)
{
	const uint32_t first = tree->nodes.items[parent].first_child;

	return first && tree->nodes.items[first].label == label
		       ? (int)first
		       : call_tree_other_child(tree, parent, label, error);
}

/* Replaces the path. False if memory ran out. */
bool call_tree_path(const struct call_tree *tree, uint32_t node, call_path *path);

void call_tree_free(struct call_tree *tree);

#endif
