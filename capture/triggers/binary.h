/* The programs and libraries that probes are set in: finding them, and what they hold. */
#ifndef CAPTURE_TRIGGERS_BINARY_H
#define CAPTURE_TRIGGERS_BINARY_H

#include "capture/code/code_file.h"
#include "capture/triggers/trigger.h"

#define PROBE_SITE_LIMIT 4096

/* All zeroes is a closed one. */
struct binary {
	char path[PATH_MAX];
	struct blob file;
	struct elf_image image;
	uint64_t identity;	      /* the same through any mount */
	const struct machine *wanted; /* by a search; NULL for any that the kernel runs */
};

/*
 * A name without a slash is looked for among the files that the -p processes have mapped, then
 * in the command, $PATH, $LD_LIBRARY_PATH, the loader's cache and the current folder.
 */
int binary_find(struct binary *binary, const char *name, const struct options *options,
		struct unspool_error *error);
/* Returns whether the file could be opened. */
int binary_open_mapped(struct binary *binary, uint32_t pid, const struct unspool_map *map,
		       struct unspool_error *error);
/* Takes the path that is set. */
int binary_open(struct binary *binary, struct unspool_error *error);
/* Opens the separate file with its symbols and its build ID, if there is one. */
bool binary_find_debug_file(const struct binary *binary, struct binary *debug);
/* With the functions of its debug file. Close the code after a failure too. */
int binary_open_code(const struct binary *binary, struct code_file *code,
		     struct unspool_error *error);
void binary_close(struct binary *binary);

/* The text that a dynamic entry, such as DT_NEEDED, has the offset of. */
const char *binary_dynamic_string(const struct elf_image *image, uint64_t offset);

/* The file offset of an address in a segment that has these flags, or 0. */
uint64_t binary_offset(const struct binary *binary, uint64_t address, uint32_t flags);

/* The address of a file offset in its code, or 0. */
uint64_t binary_address(const struct binary *binary, uint64_t offset);

/* Adds a site in this file, unless the trigger has one at that offset. Returns whether it did. */
int binary_add_site(const struct binary *binary, struct trigger *trigger, struct probe_site site,
		    struct unspool_error *error);

/* For an instruction that the kernel refuses, or would get wrong. */
int fail_unprobeable(struct unspool_error *error, uint64_t offset);

/* Set the first group of members, and zero the rest. */
struct symbol_search {
	const struct binary *binary;
	const char *name; /* NAME, NAME@VERSION or NAME@@VERSION */
	bool is_loose;	  /* it is a function's demangled name or a pattern instead */
	bool is_exported; /* only the dynamic symbols are searched */

	size_t section, index;
};

/* Finds the next definition in either symbol table. */
bool symbol_search_next(struct symbol_search *search, GElf_Sym *symbol);
/* The value of the first definition of a name, or 0. */
uint64_t symbol_address(const struct binary *binary, const char *name);

/*
 * Appends the name of the symbol last found, as the pattern matched it. False if it was no pattern
 * that matched, but the name itself.
 */
bool symbol_search_match(const struct symbol_search *search, struct buffer *match);

/* Whether the symbol of a function in the ARM instruction set covers an address. */
bool symbol_is_in_arm_code(const struct binary *binary, uint64_t address);

/* The name of a function of some size that starts at an address, or NULL. */
const char *symbol_function_at(const struct binary *binary, uint64_t address);

/* The binary is open only during the call. */
typedef int file_visitor(void *context, const struct binary *binary, struct unspool_error *error);

/*
 * Visits each once: what the -p processes have mapped, or else the programs in the command and what
 * is preloaded; and the files of a list of names that ends with NULL. With a file come its loader
 * and the libraries that it needs. What can't be found is passed over.
 */
int loaded_files_visit(const struct options *options, const char *const *others,
		       file_visitor *visit, void *context, struct unspool_error *error);

#endif
