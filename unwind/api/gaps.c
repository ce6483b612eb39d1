#include "unwind/api/gaps.h"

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

static struct gap gap_of(const struct space *space, const struct unspool_frame *frame)
{
	struct gap gap = {.advice = frame->has_address ? stripped : absent,
			  .path = frame->map->path};
	struct unspool_error unused;

	if (frame->method == UNSPOOL_METHOD_KERNEL)
		return (struct gap){.advice = kernel};
	if (maps_is_generated(frame->map)) {
		gap = (struct gap){.advice = generated};
		map_set_visit(&space->maps, 0, find_compiler, &gap.advice, &unused);
	}
	return gap;
}

/* Returns its index plus 1, or 0 if memory ran out. Places of one kind share a gap. */
static uint64_t find_gap(struct gaps *gaps, const struct space *space,
			 const struct unspool_frame *frame, uint64_t key)
{
	struct gap gap = gap_of(space, frame);
	uint64_t kind = hash_text(hash_mix(0, (uintptr_t)gap.advice), gap.path);
	uint64_t number = table_get_number(&gaps->numbers, kind)
				  ?: vector_push(&gaps->list, gap) ? gaps->list.count
								   : 0;

	return number && table_put_number(&gaps->numbers, kind, number) &&
			       table_put_number(&gaps->numbers, key, number)
		       ? number
		       : 0;
}

void gaps_count_dead_end(struct gaps *gaps, const struct space *space,
			 const struct unspool_frame *frame)
{
	if (frame->jit && frame->map && !gaps->dead_ends++)
		gaps->ends_in_java = gap_of(space, frame).advice == java;
}

bool gaps_count(struct gaps *gaps, const struct space *space, const struct unspool_stack *stack)
{
	const struct unspool_map *last = NULL;
	uint64_t number = 0;

	gaps->frames += stack->frame_count;
	gaps->stacks++;
	for (const struct unspool_frame *frame = stack->frames;
	     frame && frame < stack->frames + stack->frame_count; frame++) {
		if (frame->function)
			continue;
		gaps->unnamed++;
		if (!frame->map)
			continue;
		if (frame->map != last) {
			/* Generated code is of another kind in each process. */
			uint64_t key =
				hash_mix((uintptr_t)frame->map->path,
					 frame->has_address ? 0 : stack->sample->pid + UINT64_C(1));

			number = table_get_number(&gaps->numbers, key)
					 ?: find_gap(gaps, space, frame, key);
			last = frame->map;
		}
		if (!number)
			return false;
		gaps->list.items[number - 1].frames++;
	}
	return true;
}

void gaps_add_notes(const struct gaps *gaps, struct buffer *notes)
{
	if ((double)gaps->dead_ends > LARGE_SHARE * (double)gaps->stacks)
		buffer_printf(
			notes,
			"%.0f%% of the stacks end in generated code that keeps no frame pointers; "
			"%s%c",
			100.0 * (double)gaps->dead_ends / (double)gaps->stacks,
			gaps->ends_in_java
				? "run java with -XX:+PreserveFramePointer"
				: "have its compiler keep them or write a jitdump, or turn it off",
			0);
	vector_for_each (gap, &gaps->list) {
		double share = (double)gap->frames / (double)gaps->frames;

		/* The summary has all there is to say of a missing file. */
		if (share >= LARGE_SHARE && gap->advice != absent)
			buffer_printf(notes,
				      "%.0f%% of the frames have no name and are in %s%s%s%c",
				      100 * share, gap->path ?: "", gap->path ? ", " : "",
				      gap->advice, 0);
	}
}

void gaps_free(struct gaps *gaps)
{
	free(gaps->list.items);
	table_free(&gaps->numbers);
}
