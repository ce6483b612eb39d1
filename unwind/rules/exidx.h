/* The unwind tables of Arm's exception-handling ABI. They describe a function only at its calls. */
#ifndef UNWIND_RULES_EXIDX_H
#define UNWIND_RULES_EXIDX_H

#include "formats/elf/image.h"
#include "unwind/rules/rule.h"

/* False if the address has no entry, or one that says "cannot unwind" or is malformed. */
bool exidx_find_row(const struct elf_image *image, uint64_t address, struct row *row);

/* Where the entry of any kind that covers an address starts, as some function does; or 0. */
uint64_t exidx_entry_start(const struct elf_image *image, uint64_t address);

#endif
