#include "capture/probes/plan.h"

#include <fcntl.h>

int plan_file(struct probe_plan *plan, const struct binary *binary, struct probed_file **file,
	      struct unspool_error *error)
{
	vector_for_each (known, &plan->files) {
		*file = *known;
		if ((*known)->binary.identity == binary->identity)
			return 0;
	}
	*file = calloc(1, sizeof(**file));
	if (!*file || !vector_push(&plan->files, *file)) {
		free(*file);
		return fail_memory(error);
	}
	memcpy((*file)->binary.path, binary->path, sizeof(binary->path));
	(*file)->fd = open(binary->path, O_RDONLY | O_CLOEXEC);
	return (*file)->fd < 0 ? fail_errno(error, "%s", binary->path)
			       : binary_open(&(*file)->binary, error);
}

int probed_file_code(struct probed_file *file, const struct code_file **code,
		     struct unspool_error *error)
{
	*code = &file->code;
	return file->code.image ? 0 : binary_open_code(&file->binary, &file->code, error);
}

struct probe_set *plan_add_set(struct probe_plan *plan, enum set_kind kind, uint32_t layer)
{
	struct probe_set *set = calloc(1, sizeof(*set));

	if (!set || !vector_push(&plan->sets, set)) {
		free(set);
		return NULL;
	}
	set->kind = kind;
	set->layer = layer;
	return set;
}

struct planned_probe *set_find_probe(const struct probe_set *set, const struct probed_file *file,
				     uint64_t offset)
{
	size_t number = table_get_number(&set->by_place, place_key(file, offset));

	return number ? &set->probes.items[number - 1] : NULL;
}

struct planned_probe *set_add_probe(struct probe_set *set, struct probed_file *file,
				    uint64_t offset)
{
	const struct planned_probe probe = {
		.file = file,
		.offset = offset,
		.wire = {.layer = set->layer,
			 .roles = set->kind == SET_BORROWED ? WIRE_IS_BORROWED : 0}};

	if (!set_find_probe(set, file, offset) &&
	    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it has items if it has room */
	    (!vector_push(&set->probes, probe) ||
	     !table_put_number(&set->by_place, place_key(file, offset), set->probes.count)))
		return NULL;
	return set_find_probe(set, file, offset);
}

/* A probe gives one sample, so a second event at a place goes into another set. */
static int add_entry(struct probe_plan *plan, struct probed_file *file,
		     const struct trigger *trigger, const struct probe_site *site,
		     struct unspool_error *error)
{
	const enum set_kind kind =
		trigger->kind == UNSPOOL_EVENT_ALLOC ? SET_ALLOCATORS : SET_EVENTS;
	const uint64_t key = place_key(file, site->offset);
	struct probe_set *set = NULL;

	vector_for_each (each, &plan->sets) {
		const struct planned_probe *taken = set_find_probe(*each, file, site->offset);

		if (taken && taken->site->tells_of_load && site->tells_of_load)
			return 0;
		if (!set && !taken && (*each)->kind == kind)
			set = *each;
	}
	set = set ?: plan_add_set(plan, kind, (uint32_t)plan->sets.count);

	struct planned_probe *probe = set ? set_add_probe(set, file, site->offset) : NULL;

	TRY_ALLOC(probe, error);
	if (site->semaphore)
		TRY_ALLOC(table_put_number(&plan->semaphores, key, site->semaphore), error);
	probe->trigger = trigger;
	probe->site = site;
	probe->wire.site = site->number;
	probe->wire.roles = WIRE_ENTRY | (trigger->is_timed ? WIRE_TIMED : 0);
	return 0;
}

int plan_add_entries(struct probe_plan *plan, const trigger_list *triggers,
		     struct unspool_error *error)
{
	CLEANUP(binary_close) struct binary binary = {0};
	struct probed_file *file = NULL;

	vector_for_each (trigger, triggers) {
		if (trigger->type->hook != HOOK_UPROBE)
			continue;
		vector_for_each (site, &trigger->sites) {
			const char *path = trigger->place ?: trigger->files.items[site->file];

			if (!file || strcmp(path, binary.path) != 0) {
				memccpy(binary.path, path, 0, sizeof(binary.path) - 1);
				TRY(binary_open(&binary, error));
				TRY(plan_file(plan, &binary, &file, error));
			}
			TRY(add_entry(plan, file, trigger, site, error));
		}
	}
	return 0;
}

void plan_free(struct probe_plan *plan)
{
	vector_for_each (set, &plan->sets) {
		free((*set)->probes.items);
		table_free(&(*set)->by_place);
		free(*set);
	}
	vector_for_each (file, &plan->files) {
		code_close(&(*file)->code);
		binary_close(&(*file)->binary);
		close_pointed(&(*file)->fd);
		free(*file);
	}
	free(plan->sets.items);
	free(plan->files.items);
	table_free(&plan->semaphores);
}
