/* What says where code lies: maps text, perf maps and jitdumps. */
#include "formats/recording/maps.h"
#include "tests/fuzz/targets.h"
#include "unwind/runtimes/jit/jit_table.h"

void fuzz_maps(struct cursor bytes)
{
	AUTO_FREE char *text = strndup((const char *)bytes.at, cursor_left(&bytes));
	struct maps_line line;

	if (!text || !maps_parse_line(text, &line))
		return;
	require(line.map.start <= line.map.end);
	touch_text(line.map.path);
	maps_is_generated(&line.map);
	maps_may_hold_jit_code(&line.map);
}

static void look_up(const struct jit_table *table, uint64_t address, uint64_t time_ns)
{
	const struct jit_code *code = jit_table_find(table, address, time_ns);

	if (!code)
		return;
	require(code->start <= address && address < code->end);
	touch_text(code->name);

	const struct jit_line *line = jit_table_line(table, code, address);

	if (line)
		touch_text(line->file);
}

static void fuzz_jit(typeof(perf_map_parse) *parse, struct cursor bytes)
{
	CLEANUP(jit_table_free) struct jit_table table = {0};
	struct unspool_error error;

	require(parse(&table, bytes, &error) == 0);
	look_up(&table, 0, 0);
	vector_for_each (code, &table.codes) {
		look_up(&table, code->start, code->time_ns);
		look_up(&table, code->end - 1, 0);
		look_up(&table, code->end, code->time_ns - 1);
	}
}

void fuzz_perf_map(struct cursor bytes)
{
	fuzz_jit(perf_map_parse, bytes);
}

void fuzz_jitdump(struct cursor bytes)
{
	fuzz_jit(jitdump_parse, bytes);
}
