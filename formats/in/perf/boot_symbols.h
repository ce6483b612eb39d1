/*
 * The functions of the running kernel, without its modules, kept in the user's cache folder until
 * the next boot: the kernel takes longer to print them than most recordings take to unwind.
 */
#ifndef FORMATS_IN_PERF_BOOT_SYMBOLS_H
#define FORMATS_IN_PERF_BOOT_SYMBOLS_H

#include "formats/base/file.h"
#include "formats/recording/kernel_symbols.h"

/* Addresses count from an anchor, so the file doesn't tell where the kernel lies. */
struct boot_symbols {
	struct buffer entries, names; /* while they are being added */
	struct blob file;	      /* once they are loaded */
	uint64_t anchor_address;
};

/* False unless the cache is this user's, sound, and of this boot and anchor. */
bool boot_symbols_load(struct boot_symbols *symbols, const char *anchor, uint64_t anchor_address);
bool boot_symbols_find(const struct boot_symbols *symbols, uint64_t address,
		       struct kernel_symbol *symbol);

/* In ascending order. */
void boot_symbols_add(struct boot_symbols *symbols, const struct kernel_symbol *symbol,
		      uint64_t anchor_address);
/* A failure only costs time later, and so goes unreported. */
void boot_symbols_save(struct boot_symbols *symbols, const char *anchor);

void boot_symbols_free(struct boot_symbols *symbols);

#endif
