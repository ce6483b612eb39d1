/*
 * A language runtime: what it knows that native unwinding doesn't. Each has a folder here, and a
 * row in runtime.c. docs/architecture.md has the checklist for adding one.
 */
#ifndef UNWIND_RUNTIMES_RUNTIME_H
#define UNWIND_RUNTIMES_RUNTIME_H

#include "formats/base/error.h"
#include "formats/recording/event.h"
#include "unwind/arch/instruction.h"

struct arena;
struct blob;
struct buffer;
struct elf_image;
struct process;
struct reader;
struct rule;
struct search_path;
struct source_frames;
struct space;
struct trace;
struct walk_observer;

#define RUNTIME_LIMIT 8

/* These outlive a runtime's state of the input. */
struct runtime_input {
	struct reader *reader; /* takes warnings, on the reading thread */
	struct search_path *search;
	uint32_t flags; /* enum unspool_flags */
};

/* A sample whose native frames have been found. */
struct walked {
	const struct space *space;
	const struct unspool_sample *sample;
	/* Or NULL. Memory must be read through a frame_state that has it, or trimming drops it. */
	const struct walk_observer *observer;
};

struct file_taker {
	void *context;
	/* Returns 1 if the file is to be loaded, and given to `take`. */
	int (*wants)(void *context, const struct attachment_key *key, struct unspool_error *error);
	int (*take)(void *context, const struct attachment_key *key, const struct blob *content,
		    struct unspool_error *error);
};

struct runtime {
	/*
	 * For one whose code is in files: all of this group, or none. The state starts as zeroes,
	 * may point into the image, and is only read afterwards.
	 */
	size_t module_state_size;
	bool (*recognize)(void *state, const struct elf_image *image);
	/* As a rule_source does. It is asked before all others. An ending of no_rule leaves the
	 * place to its instructions. */
	bool (*find_rule)(const void *state, const struct machine *machine, struct place place,
			  struct arena *arena, const struct rule **rule);
	/* Returns 1, the inlined calls and the function, and where that starts; or 0 for "not
	 * mine". */
	int (*find_source)(const void *state, struct place place, struct source_frames *frames,
			   uint64_t *start, struct unspool_error *error);

	/* For one that follows processes: the first two, and any of the rest. NULL without memory.
	 */
	void *(*open)(const struct runtime_input *input);
	void (*close)(void *state);
	/* On the reading thread: each event but samples; and a sampled process with changed maps.
	 */
	int (*follow)(void *state, const struct event *event, struct unspool_error *error);
	int (*enter)(void *state, const struct process *process, struct unspool_error *error);
	/* On any thread, during a walk. Sets *rule if it has one, which lasts as the state does. */
	int (*find_generated_rule)(void *state, const struct walked *walked, struct place place,
				   const struct rule **rule, struct unspool_error *error);
	/*
	 * On any thread, after a walk. Appends to trace->added or trace->renamed. The frames'
	 * strings must last as the state does.
	 */
	int (*add_frames)(void *state, const struct walked *walked, struct trace *trace,
			  struct unspool_error *error);
	/* Appends sentences for unspool_note, each with its NUL. */
	int (*add_notes)(void *state, struct buffer *notes, struct unspool_error *error);
	/* Offers the files that must travel with samples of a process's generated code. */
	int (*offer_files)(void *state, const struct space *space, uint32_t pid,
			   const struct file_taker *taker, struct unspool_error *error);
};

extern const struct runtime go_runtime, jit_runtime, interpreted_runtime;

/* Sets *runtime to the one that a file's code is of, with a state to free; or both to NULL. */
int runtime_of_image(const struct elf_image *image, const struct runtime **runtime, void **state,
		     struct unspool_error *error);

/* Those that follow one input. All zeroes is none. */
struct runtimes {
	struct {
		const struct runtime *runtime;
		void *state;
	} items[RUNTIME_LIMIT];
	size_t count;
};

/* Close them after a failure too. */
int runtimes_open(struct runtimes *runtimes, const struct runtime_input *input,
		  struct unspool_error *error);
void runtimes_close(struct runtimes *runtimes);

/* Calls a hook of each runtime that has it, and returns from the enclosing function on an error. */
#define TRY_RUNTIMES(runtimes, hook, ...)                       \
	for (size_t each = 0; each < (runtimes)->count; each++) \
		if ((runtimes)->items[each].runtime->hook)      \
	TRY((runtimes)->items[each].runtime->hook((runtimes)->items[each].state, __VA_ARGS__))

#endif
