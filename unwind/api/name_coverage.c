#include "unwind/api/name_coverage.h"

#include "formats/base/buffer.h"
#include "formats/recording/maps.h"

#define LARGE_SHARE 0.05

static const char stripped[] = "which is stripped; give its unstripped build or debug file with "
			       "--binaries DIR, set DEBUGINFOD_URLS, or install its debug package "
			       "(on Debian, what `dpkg -S' names, with -dbgsym)";
static const char absent[] = "";
static const char kernel[] = "the kernel; unwind or `unspool pack' perf.data as root, on the "
			     "machine and boot that recorded it";
static const char generated[] =
	"generated code; have its compiler write /tmp/perf-PID.map or a jitdump";

static const char java[] =
	"Java's generated code; run java with -XX:+PreserveFramePointer, and record "
	"with --ask-jvm";

/* Each is known by how the name of a file of the same process starts. */
static const struct {
	const char *file, *advice;
} compilers[] = {
	{"libjvm.so", java},
	{"libcoreclr.so", ".NET's generated code; run it with DOTNET_PerfMapEnabled=3, and "
			  "DOTNET_ReadyToRun=0 for its libraries"},
	{"node",
	 "V8's generated code; run node with --perf-basic-prof --interpreted-frames-native-stack"},
	{"libnode.so",
	 "V8's generated code; run node with --perf-basic-prof --interpreted-frames-native-stack"},
	{"libruby", "YJIT's code; run ruby with --yjit-perf"},
	{"php", "PHP's generated code; run php with -d opcache.jit_debug=16"},
	{"luajit", "LuaJIT's traces; only a build with -DLUAJIT_USE_PERFTOOLS names them"},
	{"libluajit", "LuaJIT's traces; only a build with -DLUAJIT_USE_PERFTOOLS names them"},
	{"beam.smp", "Erlang's generated code; run erl with +JPperf map"},
};

static int find_compiler(void *context, struct region *region, struct unspool_error *error)
{
	const char **advice = context;

	(void)error;
	for (size_t i = 0; i < ARRAY_SIZE(compilers) && *advice == generated; i++)
		if (starts_with(path_base(region->map.path), compilers[i].file))
			*advice = compilers[i].advice;
	return 0;
}

static struct unnamed_code code_of(const struct space *space, const struct unspool_step *step)
{
	const struct unspool_frame *frame = &sites_at(&space->owner->sites, step->site)->frame;
	struct unnamed_code code = {.advice = frame->has_address ? stripped : absent,
				    .path = frame->map->path};
	struct unspool_error unused;

	if (step->method == UNSPOOL_METHOD_KERNEL)
		return (struct unnamed_code){.advice = kernel};
	if (maps_is_generated(frame->map)) {
		code = (struct unnamed_code){.advice = generated};
		map_set_visit(&space->maps, 0, find_compiler, &code.advice, &unused);
	}
	return code;
}

/* False if memory ran out. */
static bool learn_site(struct name_coverage *coverage, const struct space *space,
		       const struct unspool_step *step, struct site_coverage *known)
{
	const struct site *site = sites_at(&space->owner->sites, step->site);
	size_t unnamed = !site->is_only_inlined && !site->frame.function;

	for (size_t i = 0; i < site->inlined_count; i++)
		unnamed += !site->inlined[i].function;
	known->frames = (uint16_t)MIN(site_frame_count(site), UINT16_MAX);
	known->unnamed = (uint16_t)MIN(unnamed, UINT16_MAX);
	if (!unnamed || !site->frame.map)
		return true;

	/* What generated the code takes a search, so it is remembered for each space. */
	const uint64_t place = hash_mix((uintptr_t)site->frame.map->path,
					site->frame.has_address ? 0 : space->number);

	known->code = (uint32_t)table_get_number(&coverage->code_numbers, place);
	if (known->code)
		return true;

	const struct unnamed_code code = code_of(space, step);
	const uint64_t key = hash_text(hash_mix(0, (uintptr_t)code.advice), code.path);

	known->code = (uint32_t)table_get_number(&coverage->code_numbers, key);
	if (!known->code && vector_push(&coverage->codes, code))
		known->code = (uint32_t)coverage->codes.count;
	return known->code && table_put_number(&coverage->code_numbers, key, known->code) &&
	       table_put_number(&coverage->code_numbers, place, known->code);
}

void name_coverage_count_dead_end(struct name_coverage *coverage, const struct space *space,
				  const struct unspool_step *step)
{
	const struct unspool_frame *frame = &sites_at(&space->owner->sites, step->site)->frame;

	if (frame->jit && frame->map && !coverage->dead_ends++)
		coverage->ends_in_java = code_of(space, step).advice == java;
}

uint64_t name_coverage_frames(const struct name_coverage *coverage, bool only_named)
{
	uint64_t count = coverage->frames - (only_named ? coverage->unnamed : 0);

	vector_for_each (site, &coverage->sites)
		count += site->steps * (uint64_t)(site->frames - (only_named ? site->unnamed : 0));
	return count;
}

static void add_up(struct name_coverage *coverage)
{
	vector_for_each (site, &coverage->sites) {
		coverage->frames += site->steps * site->frames;
		coverage->unnamed += site->steps * site->unnamed;
		if (site->code)
			coverage->codes.items[site->code - 1].frames += site->steps * site->unnamed;
		site->steps = 0;
	}
}

bool name_coverage_count(struct name_coverage *coverage, const struct space *space,
			 const struct unspool_stack *stack)
{
	const struct unspool_step *const steps = stack->steps;

	if (coverage->numbering != stack->numbering) {
		add_up(coverage);
		coverage->sites.count = 0;
		coverage->numbering = stack->numbering;
	}
	if (!vector_cover(&coverage->sites, space->owner->sites.count))
		return false;
	coverage->stacks++;

	struct site_coverage *const sites = coverage->sites.items;

	for (size_t i = 0, count = stack->step_count; i < count; i++) {
		struct site_coverage *known = &sites[steps[i].site];

		if (unlikely(!known->frames) && !learn_site(coverage, space, &steps[i], known))
			return false;
		known->steps++;
	}
	return true;
}

void name_coverage_add_notes(struct name_coverage *coverage, struct buffer *notes)
{
	add_up(coverage);
	if ((double)coverage->dead_ends > LARGE_SHARE * (double)coverage->stacks)
		buffer_printf(
			notes,
			"%.0f%% of the stacks end in generated code that keeps no frame pointers; "
			"%s%c",
			100.0 * (double)coverage->dead_ends / (double)coverage->stacks,
			coverage->ends_in_java
				? "run java with -XX:+PreserveFramePointer"
				: "have its compiler keep them or write a jitdump, or turn it off",
			0);
	vector_for_each (code, &coverage->codes) {
		double share = (double)code->frames / (double)coverage->frames;

		/* The summary has all there is to say of a missing file. */
		if (share >= LARGE_SHARE && code->advice != absent)
			buffer_printf(notes,
				      "%.0f%% of the frames have no name and are in %s%s%s%c",
				      100 * share, code->path ?: "", code->path ? ", " : "",
				      code->advice, 0);
	}
}

void name_coverage_free(struct name_coverage *coverage)
{
	free(coverage->codes.items);
	free(coverage->sites.items);
	table_free(&coverage->code_numbers);
}
