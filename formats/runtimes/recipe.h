/*
 * A recipe is a program, without loops, that finds an interpreter's frames in a thread. The BPF
 * program runs it on the device, and recipe_run.c on a core. bpf/wire.h repeats these types.
 */
#ifndef FORMATS_RUNTIMES_RECIPE_H
#define FORMATS_RUNTIMES_RECIPE_H

#include "formats/base/common.h"

#define RECIPE_STEP_LIMIT 256
#define RECIPE_PART_LIMIT 96 /* steps */
#define RECIPE_REGISTER_COUNT 32
#define RECIPE_SEARCH_LIMIT 4096
#define RECIPE_DIGEST_LIMIT 256
#define RECIPE_TEXT_LIMIT 4096
#define RECIPE_PIECE_LIMIT (16 * 1024)

enum recipe_part {
	RECIPE_START,  /* once */
	RECIPE_SEARCH, /* while MORE and not FOUND */
	RECIPE_FRAME,  /* then, if FOUND, once for each frame while MORE */
	RECIPE_OBJECT, /* after a frame whose CODE and IDENTITY are new */
	RECIPE_PART_COUNT,
};

/* All start at 0 but ONE and the inputs. */
enum recipe_register {
	R_ZERO,
	R_ONE,
	/* Inputs. */
	R_BASE, /* add to an address in the interpreter's file */
	R_THREAD_POINTER,
	R_ALONE,      /* 1 if the process has no other thread */
	R_REMEMBERED, /* what the thread's last search left here, or 0, or anything else */
	/* Control. */
	R_MORE,
	R_FOUND,
	R_FAILED, /* set by a read that fails; cleared before each frame and object */
	/* A frame. The first four are cleared before each. */
	R_CODE,
	R_POSITION, /* also an input: see machine_word */
	R_ANCHOR,
	R_BROKEN,
	R_IDENTITY, /* differs between the objects that have had the address CODE */
	R_FIRST_FREE,
};

/* The sum is a + b * factor + constant. */
enum recipe_operation {
	RECIPE_SUM,
	RECIPE_LOAD,	/* `size` bytes at the sum, or 0 */
	RECIPE_PRODUCT, /* a * b */
	RECIPE_BITS,	/* a >> size & constant */
	RECIPE_EQUAL,	/* whether the sum is 0 */
	RECIPE_BELOW,	/* whether a < b + constant, unsigned */
	RECIPE_MIX,	/* a hash of the target and a */
	RECIPE_DIGEST,	/* a hash of the target, b, and the last of the b bytes at a + constant */
	RECIPE_KEEP,	/* adds the 8 bytes of a to the object, as a piece */
	RECIPE_COPY,	/* likewise the first of the b bytes at a + constant */
	RECIPE_STOP,	/* ends this run of the part */
};

/* As the `size` of RECIPE_DIGEST or RECIPE_COPY: in the place of b bytes, a text without its NUL.
 */
#define RECIPE_TEXT 1

struct recipe_step {
	uint8_t operation;
	uint8_t unless; /* skip it if this register is not 0 ... */
	uint8_t when;	/* ... or if this one is */
	uint8_t target, a, b;
	int8_t factor;
	uint8_t size;
	int64_t constant;
};

struct recipe {
	uint32_t starts[RECIPE_PART_COUNT + 1]; /* of each part's steps, and their end */
	uint32_t version;			/* for its chains */
	uint64_t machine_word; /* of pt_regs, counted from 1, that R_POSITION starts as; or 0 */
	struct recipe_step steps[RECIPE_STEP_LIMIT];
};

/* Set the first member to a zeroed recipe, and zero the rest. */
struct recipe_writer {
	struct recipe *recipe;
	enum recipe_part part;
	uint8_t when, unless; /* for the next step only; R_ZERO is no condition */
	bool overflowed;
};

/* Parts are written in order. */
void recipe_begin(struct recipe_writer *writer, enum recipe_part part);
void recipe_add(struct recipe_writer *writer, struct recipe_step step);

/* These two make the next step depend on a register, as in recipe_set(recipe_when(...), ...). */
static inline struct recipe_writer *recipe_when(struct recipe_writer *writer, uint8_t condition)
{
	writer->when = condition;
	return writer;
}

static inline struct recipe_writer *recipe_unless(struct recipe_writer *writer, uint8_t condition)
{
	writer->unless = condition;
	return writer;
}

/* For RECIPE_PRODUCT, _BELOW, _MIX, _DIGEST, _KEEP and _COPY. */
void recipe_do(struct recipe_writer *writer, enum recipe_operation operation, uint8_t target,
	       uint8_t a, uint8_t b, int64_t constant);
/* target = a + constant */
void recipe_set(struct recipe_writer *writer, uint8_t target, uint8_t a, int64_t constant);
/* target = a + b * factor */
void recipe_sum(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b, int8_t factor);
/* target = whether a == b + constant */
void recipe_equal(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b,
		  int64_t constant);
void recipe_bits(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t shift,
		 int64_t mask);
void recipe_load(struct recipe_writer *writer, uint8_t target, uint8_t address, int64_t offset,
		 uint8_t size);
void recipe_below(struct recipe_writer *writer, uint8_t target, uint8_t a, uint8_t b);
/* Mixes a register into R_IDENTITY. */
void recipe_mix(struct recipe_writer *writer, uint8_t value);
/* Adds a register to the object, or the `size` bytes at address + offset. */
void recipe_keep(struct recipe_writer *writer, uint8_t value);
void recipe_copy(struct recipe_writer *writer, uint8_t address, int64_t offset, uint8_t size);
void recipe_stop(struct recipe_writer *writer);

#endif
