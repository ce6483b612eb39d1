/*
 * Holds mapped files open from when they are first seen, and has a thread copy those of the
 * processes that are sampled. What can't be copied is named on standard error. Every function
 * takes NULL, which stands for --embed none.
 */
#ifndef CAPTURE_EMBED_EMBEDDER_H
#define CAPTURE_EMBED_EMBEDDER_H

#include "capture/options.h"
#include "capture/system/waiter.h"
#include "formats/recording/tasks.h"
#include "formats/spool/file.h"

/* Copies one ELF file, which may change meanwhile, into a recording or a store. */

/* A mapped file, and what it was when its ID was read. */
struct module_file {
	int fd;
	char *path;
	struct unspool_id id;
	uint64_t elf_offset, size, fingerprint;
};

/* Set the first three members, and zero the rest. */
struct module_copier {
	enum unspool_embed embed;
	const char *store; /* or NULL */
	struct spool_file *file;

	struct spool_compressor compressor;
	_Atomic uint64_t attached;     /* bytes written to the recording */
	_Atomic bool abandoned;	       /* set from any thread, it makes the copy fail soon */
	_Atomic bool keeps_frame_code; /* as for elf_parts_choose */
	bool recording_failed;
};

/* Readers see the copy only if the file had its ID, and stayed the same, throughout. */
int module_copy(struct module_copier *copier, const struct module_file *source,
		struct unspool_error *error);

struct embedder;

/* Looks for the file of a thread's map whose ID is known, and offers it to the embedder. */
typedef int file_seeker(void *context, uint32_t tid, const struct unspool_map *map,
			struct unspool_error *error);

/* Sets *result, which must be freed after a failure too. */
int embedder_start(file_seeker *seek, void *context, const struct options *options,
		   struct spool_file *file, struct waiter *waiter, struct embedder **result,
		   struct unspool_error *error);

/* Has copies keep the code that samples with few registers need. Call it before the first. */
void embedder_keep_frame_code(struct embedder *embedder);

/* Whether it would hold a file with this ID. */
bool embedder_lacks(struct embedder *embedder, const struct unspool_id *id);

/* Holds the file if it lacks it. The descriptor and the path stay the caller's. */
int embedder_offer(struct embedder *embedder, const struct module_file *file,
		   struct unspool_error *error);

/* Queues the files of the sample's process, and first the one that the sample is in. */
int embedder_observe(struct embedder *embedder, const struct tasks *tasks,
		     const struct unspool_sample *sample, struct unspool_error *error);

/* Queues files that had to wait for a free descriptor. To be called often. */
int embedder_advance(struct embedder *embedder, struct unspool_error *error);

/* Lets go of files that no process maps any more. */
int embedder_tidy(struct embedder *embedder, const struct tasks *tasks,
		  struct unspool_error *error);

/* Whether the recording has all that its samples so far need, so that a piece can end. */
bool embedder_is_settled(struct embedder *embedder);

/* How many bytes of this piece are copies. */
uint64_t embedder_size(const struct embedder *embedder);

/* Begins a new piece. It must be settled. */
void embedder_restart(struct embedder *embedder);

/* Waits for the queue to empty, or for a second signal. */
int embedder_finish(struct embedder *embedder, struct unspool_error *error);

void embedder_free(struct embedder *embedder);

#endif
