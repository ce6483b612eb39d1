#include "capture/sources/bpf/chains.h"

#include <bpf/bpf.h>
#include <sampler.skel.h>

#define OBJECT_BYTES_LIMIT (8 * MIB)
/* A chain waits only while other CPUs write, unless its sample was lost. */
#define WAITING_LIMIT 1024

#define SAME(a, b) _Static_assert((long)(a) == (long)(b), #a " differs from " #b)

SAME(CHAIN_PIECE_ABSENT, WIRE_PIECE_ABSENT);
SAME(CHAIN_UNREADABLE, WIRE_CHAIN_CIRCLE);

struct kept_object {
	struct chain_object object;
	uint8_t bytes[];
};

static int add_recipe(struct recipe_runner *runner, const char *runtime,
		      const struct recipe *recipe, struct unspool_error *error)
{
	struct bpf_chains *chains = (struct bpf_chains *)runner;
	uint64_t hash = hash_bytes(hash_text(0, runtime), recipe, sizeof(*recipe));
	uint32_t number = (uint32_t)chains->kinds.count;

	if (table_get_number(&chains->recipes, hash))
		return (int)table_get_number(&chains->recipes, hash) - 1;
	if (number == WIRE_RECIPE_LIMIT)
		return fail(error, "one more interpreter than the %d that can be followed",
			    WIRE_RECIPE_LIMIT);
	if (bpf_map_update_elem(bpf_map__fd(chains->program->maps.recipes), &number, recipe, 0) < 0)
		return fail_errno(error, "an interpreter whose recipe the kernel refuses");
	TRY_ALLOC(vector_push(&chains->kinds, (struct unspool_chain){.runtime = runtime,
								     .version = recipe->version}),
		  error);
	TRY_ALLOC(table_put_number(&chains->recipes, hash, number + 1), error);
	return (int)number;
}

static int add_location(struct recipe_runner *runner, uint64_t key, struct wire_location location,
			struct unspool_error *error)
{
	struct bpf_chains *chains = (struct bpf_chains *)runner;

	if (bpf_map_update_elem(bpf_map__fd(chains->program->maps.locations), &key, &location, 0) <
	    0)
		return fail_errno(error, "cannot tell the BPF program of an interpreter");
	chains->program->bss->has_interpreters = true;
	return 0;
}

int bpf_chains_prepare(struct bpf_chains *chains, struct sampler *program, bool wanted,
		       struct unspool_error *error)
{
	uint32_t scratches = WIRE_SCRATCHES * (uint32_t)MAX(libbpf_num_possible_cpus(), 1);

	*chains = (struct bpf_chains){.runner = {add_recipe, add_location}, .program = program};
	program->rodata->settings.follows_recipes = wanted;
	if (wanted && (bpf_map__set_max_entries(program->maps.recipes, WIRE_RECIPE_LIMIT) < 0 ||
		       bpf_map__set_max_entries(program->maps.locations, WIRE_LOCATION_LIMIT) < 0 ||
		       bpf_map__set_max_entries(program->maps.scratches, scratches) < 0))
		return fail_errno(error, "cannot size the BPF maps");
	return 0;
}

/* Takes over the memory, and frees what it replaces. */
static int put(struct table *table, uint64_t key, void *memory, struct unspool_error *error)
{
	void *earlier = table_get(table, key);

	if (!table_put(table, key, memory)) {
		free(memory);
		return fail_memory(error);
	}
	free(earlier);
	return 0;
}

int bpf_chains_take_object(struct bpf_chains *chains, const struct wire_object *object, size_t size,
			   struct unspool_error *error)
{
	size -= offsetof(struct wire_object, pieces);

	struct kept_object *kept = malloc(sizeof(*kept) + size);

	TRY_ALLOC(kept, error);
	kept->object = (struct chain_object){memcpy(kept->bytes, object->pieces, size), size,
					     hash_bytes(0, object->pieces, size)};
	if (chains->object_bytes > OBJECT_BYTES_LIMIT) {
		table_free_all(&chains->older_objects);
		chains->older_objects = chains->objects;
		chains->objects = (struct table){0};
		chains->object_bytes = 0;
		chains->program->bss->object_generation++;
	}
	if (!table_get(&chains->objects, object->key))
		chains->object_bytes += sizeof(*kept) + size;
	return put(&chains->objects, object->key, kept, error);
}

int bpf_chains_take_chain(struct bpf_chains *chains, const struct wire_chain *chain, size_t size,
			  struct unspool_error *error)
{
	void *copy = malloc(size);

	TRY_ALLOC(copy, error);
	if (chains->waiting.count >= WAITING_LIMIT)
		table_free_all(&chains->waiting);
	return put(&chains->waiting, hash_mix(chain->time_ns, chain->tid),
		   memcpy(copy, chain, size), error);
}

struct raw_chain bpf_chains_claim(struct bpf_chains *chains, const struct wire_sample *sample)
{
	uint64_t key = hash_mix(sample->time_ns, sample->tid);
	struct raw_chain raw = {0};

	if (!sample->recipe)
		return raw;
	free(chains->taken);
	chains->taken = table_get(&chains->waiting, key);
	table_remove(&chains->waiting, key);
	raw.chain = chains->kinds.items[sample->recipe - 1];
	raw.chain.end = chains->taken ? (enum chain_end)chains->taken->end : CHAIN_UNREADABLE;
	if (chains->taken) {
		raw.frames = chains->taken->frames;
		raw.chain.count = chains->taken->count;
	}
	return raw;
}

int bpf_chains_resolve(struct bpf_chains *chains, const struct raw_chain *raw,
		       struct unspool_sample *sample, struct unspool_error *error)
{
	struct unspool_chain *chain = &chains->resolved;

	if (!raw->chain.runtime)
		return 0;
	*chain = raw->chain;
	sample->chain = chain;
	TRY_ALLOC(vector_reserve(&chains->frames, chain->count), error);
	for (size_t i = 0; i < chain->count; i++) {
		const struct wire_frame *frame = &raw->frames[i];
		const struct kept_object *kept =
			table_get(&chains->objects, frame->key)
				?: table_get(&chains->older_objects, frame->key);

		chains->frames.items[i] = (struct chain_frame){
			.object = kept ? kept->object : (struct chain_object){0},
			.anchor = frame->anchor,
			.position = frame->key ? frame->position : 0,
			.flags = frame->broken ? CHAIN_FRAME_BROKEN
				 : frame->key  ? CHAIN_FRAME_HAS_CODE
					       : 0};
	}
	chain->frames = chains->frames.items;
	return 0;
}

void bpf_chains_free(struct bpf_chains *chains)
{
	free(chains->kinds.items);
	table_free(&chains->recipes);
	table_free_all(&chains->waiting);
	free(chains->taken);
	table_free_all(&chains->objects);
	table_free_all(&chains->older_objects);
	free(chains->frames.items);
}
