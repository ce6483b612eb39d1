#include "unwind/symbols/demangle.h"

#include <libiberty/demangle.h>
#include <setjmp.h>

/* Back references let a short name expand exponentially. A name past a limit stays mangled. */
#define MANGLED_LIMIT (4 * KIB)
#define DEMANGLED_LIMIT (64 * KIB)

struct output {
	struct buffer *buffer;
	size_t room;
	jmp_buf overflow;
};

typedef int demangler(const char *name, int options, demangle_callbackref add, void *context);

static void add_piece(const char *text, size_t size, void *context)
{
	struct output *output = context;

	/* libiberty has no other way to stop. */
	if (size > output->room)
		longjmp(output->overflow, 1);
	output->room -= size;
	buffer_add(output->buffer, text, size);
}

static bool try_scheme(struct buffer *out, demangler *scheme, const char *name, int options)
{
	struct output output = {.buffer = out, .room = DEMANGLED_LIMIT};
	const size_t size = out->size;

	if (setjmp(output.overflow) == 0) {
		if (scheme(name, options, add_piece, &output))
			return true;
	}
	out->size = size;
	return false;
}

static bool try_schemes(struct buffer *out, const char *name, size_t length)
{
	char bare[MANGLED_LIMIT];

	if (name[0] != '_' || length >= sizeof(bare))
		return false;
	memcpy(bare, name, length);
	bare[length] = '\0';

	/* Rust goes first, as its older scheme is also valid C++. */
	return try_scheme(out, rust_demangle_callback, bare, 0) ||
	       try_scheme(out, cplus_demangle_v3_callback, bare,
			  DMGL_PARAMS | DMGL_ANSI | DMGL_VERBOSE);
}

void demangle(struct buffer *out, const char *name)
{
	size_t length = strcspn(name, "@");

	buffer_add_text(out, try_schemes(out, name, length) ? name + length : name);
}
