/* What the parts of CPython's support share. */
#ifndef FORMATS_RUNTIMES_PYTHON_PYTHON_H
#define FORMATS_RUNTIMES_PYTHON_PYTHON_H

#include "formats/runtimes/interpreter.h"
#include "formats/runtimes/python/layouts.h"

/* One file of the interpreter. */
struct python_build {
	uint8_t minor, word_size;
	uint64_t runtime, code_type; /* the addresses of _PyRuntime and PyCode_Type */
	uint16_t at[PYTHON_FIELD_COUNT];
};

/* A chain's version is as PY_VERSION_HEX, with only its first two numbers. */
static inline uint32_t python_version(uint8_t minor)
{
	return 3U << 24 | (uint32_t)minor << 16;
}

/*
 * A frame's position is in bytes of bytecode, counted from 2 before the first instruction. The
 * pieces of its object are the first line; the width and the characters of the name, and of the
 * file; and the table of lines.
 */
#define PYTHON_POSITION_BIAS 2

void python_write_recipe(const struct python_build *build, struct recipe_writer *writer);
void python_decode(uint64_t version, struct cursor object, uint32_t position,
		   struct interpreted_place *place);

#endif
