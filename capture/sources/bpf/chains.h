/* Gives the BPF program its recipes, and joins the chains and objects that it sends to samples. */
#ifndef CAPTURE_SOURCES_BPF_CHAINS_H
#define CAPTURE_SOURCES_BPF_CHAINS_H

#include "capture/sources/source.h"
#include "formats/base/table.h"

/* A sample's chain, until its frames have their objects. All zeroes is none. */
struct raw_chain {
	struct unspool_chain chain;
	const struct wire_frame *frames;
};

/* Starts as all zeroes. */
struct bpf_chains {
	struct recipe_runner runner;
	struct sampler *program;
	VECTOR(struct unspool_chain) kinds; /* the runtime and version of each recipe */
	struct table recipes;		    /* hash -> number + 1 */
	struct table waiting;		    /* for their samples, by time and thread */
	struct wire_chain *taken;
	/* By key. The older are dropped when the newer have grown too large. */
	struct table objects, older_objects;
	size_t object_bytes;
	VECTOR(struct chain_frame) frames;
	struct unspool_chain resolved;
};

/* Before the program is loaded. */
int bpf_chains_prepare(struct bpf_chains *chains, struct sampler *program, bool wanted,
		       struct unspool_error *error);

int bpf_chains_take_object(struct bpf_chains *chains, const struct wire_object *object, size_t size,
			   struct unspool_error *error);
int bpf_chains_take_chain(struct bpf_chains *chains, const struct wire_chain *chain, size_t size,
			  struct unspool_error *error);

/* The result lasts until the next call. */
struct raw_chain bpf_chains_claim(struct bpf_chains *chains, const struct wire_sample *sample);

/* Gives the sample its chain, which lasts until the next call of any function. */
int bpf_chains_resolve(struct bpf_chains *chains, const struct raw_chain *raw,
		       struct unspool_sample *sample, struct unspool_error *error);

void bpf_chains_free(struct bpf_chains *chains);

#endif
