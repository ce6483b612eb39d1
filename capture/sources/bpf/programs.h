/* Fits the BPF programs to a list of triggers, attaches them, and tells them whom to fire for. */
#ifndef CAPTURE_SOURCES_BPF_PROGRAMS_H
#define CAPTURE_SOURCES_BPF_PROGRAMS_H

#include "capture/sources/bpf/uprobe_keeper.h"

/* Set the first three members, and zero the rest. */
struct bpf_triggers {
	struct sampler *program;
	const trigger_list *list;
	const struct options *options;
	VECTOR(struct bpf_link *) links; /* of kprobes and tracepoints */
	uint8_t *following; /* enum wire_following by pid; NULL if there are only perf events */
	struct uprobes uprobes;
	struct uprobe_keeper keeper;
};

/* Call this before the programs are loaded, and the next one after. */
int bpf_triggers_prepare(struct bpf_triggers *triggers, uint32_t string_arguments,
			 struct unspool_error *error);
int bpf_triggers_attach(struct bpf_triggers *triggers, struct unspool_error *error);

/* As in struct source. */
int bpf_triggers_follow(struct bpf_triggers *triggers, uint32_t pid, bool on_exec,
			struct unspool_error *error);
int bpf_triggers_follow_cgroup(struct bpf_triggers *triggers, int cgroup_fd,
			       struct unspool_error *error);
void bpf_triggers_stop(struct bpf_triggers *triggers);

/* How often in all the kernel left out a probe's program because one was running on that CPU. */
uint64_t bpf_triggers_missed(const struct bpf_triggers *triggers);

void bpf_triggers_close(struct bpf_triggers *triggers);

#endif
