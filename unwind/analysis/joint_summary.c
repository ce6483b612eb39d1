#include "unwind/analysis/joint_summary.h"

#include "formats/base/buffer.h"
#include "formats/base/id.h"

#define LIST_LIMIT 256 /* bytes, after which no more texts are listed */

static bool keep(struct joint_summary *joint, const char **text)
{
	if (!*text)
		return true;
	*text = strings_intern(&joint->strings, *text);
	return *text;
}

static bool list_text(struct joint_summary *joint, const char **list, const char *text)
{
	CLEANUP(buffer_free) struct buffer longer = {0};
	uint64_t key = hash_text((uintptr_t)list, text);

	if (!text || table_get(&joint->seen, key) || (*list && strlen(*list) > LIST_LIMIT))
		return true;
	buffer_printf(&longer, "%s%s%s", *list ?: "", *list ? ", " : "", text);
	*list = buffer_text(&longer);
	return *list && keep(joint, list) && table_put(&joint->seen, key, joint);
}

/* A module counts as found only if every input that maps it finds it. */
static bool add_module(struct joint_summary *joint, const struct unspool_module *module)
{
	uint64_t key = hash_text(id_hash(&module->id), module->path);
	struct unspool_module *kept = joint->input_count ? table_get(&joint->seen, key) : NULL;

	if (kept && module->state <= kept->state)
		return true;
	if (!kept) {
		kept = arena_alloc(&joint->arena, sizeof(*kept));
		if (!kept || !vector_push(&joint->modules, kept) ||
		    !table_put(&joint->seen, key, kept))
			return false;
	}
	*kept = *module;
	return keep(joint, &kept->path) && keep(joint, &kept->found_at) &&
	       keep(joint, &kept->debug_file) && keep(joint, &kept->debug_link) &&
	       keep(joint, &kept->problem);
}

static void share_number(const struct joint_summary *joint, uint32_t *shared, uint32_t number)
{
	*shared = !joint->input_count || *shared == number ? number : 0;
}

bool joint_summary_add(struct joint_summary *joint, const struct unspool_summary *summary)
{
	struct unspool_summary *all = &joint->summary;

	for (size_t i = 0; i < summary->module_count; i++)
		if (!add_module(joint, summary->modules[i]))
			return false;
	all->modules = (const struct unspool_module *const *)joint->modules.items;
	all->module_count = joint->modules.count;
	all->samples += summary->samples;
	all->lost = add_saturating(all->lost, summary->lost);
	all->lost_records = add_saturating(all->lost_records, summary->lost_records);
	all->skipped = add_saturating(all->skipped, summary->skipped);
	all->damaged |= summary->damaged;
	share_number(joint, &all->format_version, summary->format_version);
	share_number(joint, &all->page_size, summary->page_size);
	joint->input_count++;
	return list_text(joint, &all->format, summary->format) &&
	       list_text(joint, &all->arch, summary->arch) &&
	       list_text(joint, &all->kernel_release, summary->kernel_release) &&
	       list_text(joint, &all->host, summary->host) &&
	       list_text(joint, &all->recorder, summary->recorder);
}

void joint_summary_free(struct joint_summary *joint)
{
	free(joint->modules.items);
	table_free(&joint->seen);
	strings_free(&joint->strings);
	arena_free(&joint->arena);
}
