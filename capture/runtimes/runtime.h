/*
 * What recording must know of a language runtime. Callers use the functions at the end, and never
 * name one.
 *
 * To add one: define a `struct recorded_runtime` in a folder of its own here, declare it below, and
 * list it in runtime.c. An interpreter needs none: its recipe is data (formats/runtimes/).
 */
#ifndef CAPTURE_RUNTIMES_RUNTIME_H
#define CAPTURE_RUNTIMES_RUNTIME_H

#include "bpf/wire.h"
#include "formats/machine/machine.h"

struct binary;

/* Where to probe for a function's entry. */
struct probe_place {
	uint64_t address;
	struct wire_site arguments;
	const char *caveat; /* why there are none, or NULL */
};

/* Any may be NULL. */
struct recorded_runtime {
	/* For a function without call frame information. False unless the runtime may own it. */
	bool (*place_probe)(const struct binary *binary, uint64_t address,
			    struct probe_place *place);
	/* Fills in its part of what the BPF program is told. */
	void (*configure)(const struct machine *machine, struct wire_abi *abi);
};

extern const struct recorded_runtime recorded_go;

/* Each asks every runtime. */
bool runtimes_place_probe(const struct binary *binary, uint64_t address, struct probe_place *place);
void runtimes_configure(const struct machine *machine, struct wire_abi *abi);

#endif
