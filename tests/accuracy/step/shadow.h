/*
 * A thread's true call stack, kept from the calls, returns and signals that are seen to happen.
 *
 * Each line of the truth file is "stack N PC...", for sample N with the innermost frame first, or
 * "omit N", for a sample that later proved to lie in the middle of a non-local jump.
 */
#ifndef TESTS_ACCURACY_STEP_SHADOW_H
#define TESTS_ACCURACY_STEP_SHADOW_H

#include "formats/base/vector.h"
#include "tests/accuracy/step/cpu.h"

#include <stdio.h>

/* A sample that has no single truth if the thread now makes a non-local jump. */
struct doubt {
	unsigned long sample;
	size_t damaged; /* the depth, from 1, of a call whose return address was gone; or 0 */
};

struct shadow {
	FILE *truth;
	VECTOR(struct continuation) stack;
	VECTOR(struct doubt) lost_maps;
	bool has_jumped; /* non-locally, since the last call or return */
};

/* The thread has carried out an instruction, and is now as `cpu` says. */
void shadow_follow(struct shadow *shadow, const struct cpu *cpu, enum operation done);
void shadow_enter_handler(struct shadow *shadow, const struct cpu *cpu);
void shadow_write(struct shadow *shadow, const struct cpu *cpu, unsigned long sample);

#endif
