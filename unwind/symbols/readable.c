#include "unwind/symbols/readable.h"

#include "formats/base/table.h"
#include "formats/elf/demangle.h"

#include <dlfcn.h>

#define NEWER_LIBRARY "libc++abi.so.1"
#define NEWER_LIMIT (256.0 * MIB)
#define DEMANGLED_LIMIT (64 * KIB)
#define MANGLED_LIMIT (4 * KIB)

/* With each reference to an earlier part, the name can at most grow by that part. */
static bool stays_small(const char *name)
{
	uint16_t uses[2][256] = {0};
	double size = (double)strlen(name);

	for (const char *at = strpbrk(name, "ST"); at; at = strpbrk(at + 1, "ST")) {
		size_t length = strspn(at + 1, "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
		uint16_t *count = &uses[*at == 'T'][hash_bytes(0, at, length + 1) % 256];

		if (at[length + 1] == '_' && ++*count)
			size *= (*count + 1.0) / *count;
	}
	return size <= NEWER_LIMIT;
}

typedef char *abi_demangler(const char *name, char *buffer, size_t *size, int *status);

/* Only LLVM knows clang's manglings of concepts. It can't be stopped, and is loaded only if needed.
 */
static bool try_newer(struct buffer *out, const char *name)
{
	void *library = stays_small(name) ? dlopen(NEWER_LIBRARY, RTLD_LAZY | RTLD_NODELETE) : NULL;
	abi_demangler *newer = library ? dlsym(library, "__cxa_demangle") : NULL;
	AUTO_FREE char *text = newer ? newer(name, NULL, NULL, NULL) : NULL;

	if (library)
		dlclose(library);
	if (!text || strlen(text) > DEMANGLED_LIMIT)
		return false;
	buffer_add_text(out, text);
	return true;
}

void readable_add(struct buffer *out, const char *name)
{
	const size_t before = out->size, length = strlen(name);

	demangle(out, name);
	if (!starts_with(name, "_Z") || length >= MANGLED_LIMIT || out->size - before != length ||
	    memcmp(out->data + before, name, length) != 0)
		return;
	out->size = before;
	if (!try_newer(out, name))
		buffer_add_text(out, name);
}
