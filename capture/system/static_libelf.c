/*
 * The libelf.a of elfutils 0.192 calls these without having them. They keep a tree that starts
 * empty, and that only elf_getdata_rawchunk adds to, which the recorder never calls.
 */
void eu_search_tree_init(void *tree);
void eu_search_tree_fini(void *tree, void (*free_node)(void *));

__attribute__((weak)) void eu_search_tree_init(void *tree)
{
	(void)tree;
}

__attribute__((weak)) void eu_search_tree_fini(void *tree, void (*free_node)(void *))
{
	(void)tree, (void)free_node;
}
