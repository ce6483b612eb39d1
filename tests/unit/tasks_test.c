#include "formats/base/buffer.h"
#include "formats/recording/tasks.h"

/* cmocka has a macro of the same name. */
#undef fail

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

static void apply(struct tasks *tasks, struct event event)
{
	struct unspool_error error;

	assert_int_equal(tasks_apply(tasks, &event, &error), 0);
}

static void note(struct tasks *tasks, enum event_kind kind, uint32_t pid, uint32_t tid)
{
	apply(tasks, (struct event){.kind = kind, .pid = pid, .tid = tid, .parent = {1, 1}});
}

/* Maps a file into process 1, or data if there is no path. */
static void map(struct tasks *tasks, unsigned start, unsigned end, const char *path)
{
	struct unspool_map range = {.start = start, .end = end, .path = path, .executable = *path};

	apply(tasks, (struct event){.kind = EVENT_MAP, .pid = 1, .tid = 1, .map = range});
}

static int describe(void *text, struct region *region, struct unspool_error *error)
{
	(void)error;
	buffer_printf(text, "[%d-%d %s+%d]", (int)region->map.start, (int)region->map.end,
		      region->map.path, (int)region->map.offset);
	return 0;
}

static void assert_maps(struct tasks *tasks, uint32_t pid, const char *expected)
{
	CLEANUP(buffer_free) struct buffer text = {0};
	const struct process *process = tasks_thread(tasks, pid, pid)->process;

	assert_int_equal(map_set_visit(&process->maps, 0, describe, &text, NULL), 0);
	assert_string_equal(buffer_text(&text), expected);
}

static void a_map_replaces_what_it_overlaps(void **state)
{
	(void)state;
	CLEANUP(tasks_free) struct tasks tasks = {0};

	map(&tasks, 10, 90, "a");
	map(&tasks, 30, 40, "b");
	assert_maps(&tasks, 1, "[10-30 a+0][30-40 b+0][40-90 a+30]");
	map(&tasks, 20, 50, "");
	assert_maps(&tasks, 1, "[10-20 a+0][50-90 a+40]");
	map(&tasks, 20, 50, "c");
	map(&tasks, 60, 60, "empty");
	assert_maps(&tasks, 1, "[10-20 a+0][20-50 c+0][50-90 a+40]");
	map(&tasks, 0, 100, "d");
	assert_maps(&tasks, 1, "[0-100 d+0]");
}

static void a_child_copies_maps_and_a_thread_shares_them(void **state)
{
	(void)state;
	CLEANUP(tasks_free) struct tasks tasks = {0};

	apply(&tasks, (struct event){.kind = EVENT_NAME, .pid = 1, .tid = 1, .name = "parent"});
	map(&tasks, 10, 20, "a");
	note(&tasks, EVENT_FORK, 2, 2);
	note(&tasks, EVENT_FORK, 1, 3);
	map(&tasks, 20, 30, "b");
	assert_maps(&tasks, 2, "[10-20 a+0]");
	assert_int_equal(map_set_totals(&tasks_thread(&tasks, 1, 3)->process->maps).count, 2);
	assert_string_equal(tasks_thread(&tasks, 2, 2)->name, "parent");
}

static void exec_and_snapshot_clear_maps(void **state)
{
	(void)state;
	static const enum event_kind kinds[] = {EVENT_EXEC, EVENT_RESET};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		CLEANUP(tasks_free) struct tasks tasks = {0};

		map(&tasks, 10, 20, "a");
		note(&tasks, EVENT_FORK, 2, 2);

		uint64_t version = tasks_thread(&tasks, 1, 1)->process->version;

		note(&tasks, kinds[i], 1, 1);
		assert_maps(&tasks, 1, "");
		assert_maps(&tasks, 2, "[10-20 a+0]");
		assert_int_not_equal(tasks_thread(&tasks, 1, 1)->process->version, version);
	}
}

static void the_dead_are_kept_for_a_while(void **state)
{
	(void)state;
	CLEANUP(tasks_free) struct tasks tasks = {0};
	uint32_t last = 3 * TASKS_EXITS_KEPT;

	map(&tasks, 10, 20, "a");
	/* Process 2 dies, and its number goes to one that lives on. */
	note(&tasks, EVENT_EXIT, 2, 2);
	note(&tasks, EVENT_FORK, 2, 2);
	for (uint32_t pid = 3; pid <= last; pid++) {
		note(&tasks, EVENT_FORK, pid, pid);
		note(&tasks, EVENT_EXIT, pid, pid);
	}
	assert_int_equal(tasks.processes.count, TASKS_EXITS_KEPT + 2);
	assert_maps(&tasks, 2, "[10-20 a+0]");
	assert_maps(&tasks, last, "[10-20 a+0]");
}

static void unused_strings_are_dropped(void **state)
{
	(void)state;
	CLEANUP(tasks_free) struct tasks tasks = {0};
	struct unspool_error error;
	char name[16];

	map(&tasks, 10, 20, "a");
	for (int i = 0; i <= 100000; i++) {
		snprintf(name, sizeof(name), "%d", i);
		apply(&tasks, (struct event){.kind = EVENT_NAME, .pid = 1, .tid = 1, .name = name});
	}
	assert_int_equal(tasks_drop_unused_strings(&tasks, &error), 0);
	assert_int_equal(tasks.strings.copies.count, 2);
	assert_maps(&tasks, 1, "[10-20 a+0]");
	assert_string_equal(tasks_thread(&tasks, 1, 1)->name, "100000");
}

static void forks_share_maps_and_their_sum_is_limited(void **state)
{
	(void)state;
	CLEANUP(tasks_free) struct tasks tasks = {0};
	struct event more = {.kind = EVENT_MAP,
			     .pid = 2,
			     .tid = 2,
			     .map = {.end = 1, .path = "a", .executable = true}};
	struct unspool_error error;

	for (unsigned i = 1; i <= 1000; i++)
		map(&tasks, i, i + 1, "a");
	for (uint32_t pid = 2; pid < 1000; pid++)
		note(&tasks, EVENT_FORK, pid, pid);
	assert_int_equal(tasks.pool.count, 1000);

	/* As if there were many more. */
	tasks.pool.count = MAP_POOL_LIMIT;
	assert_int_equal(tasks_apply(&tasks, &more, &error), UNSPOOL_ERROR_DATA);
	assert_non_null(strstr(error.message, "limit of 4194304"));
}

/* The model says which map has each address, by the number of the step that made it. */
static void any_order_of_maps_and_forks_agrees_with_an_array(void **state)
{
	(void)state;
	enum {
		PROCESSES = 4,
		ADDRESSES = 300
	};
	CLEANUP(tasks_free) struct tasks tasks = {0};
	uint64_t model[PROCESSES][ADDRESSES] = {0};

	for (uint64_t step = 1; step < 5000; step++) {
		uint64_t choice = hash_mix(0, step), start = choice % (ADDRESSES - 20);
		uint32_t pid = (choice >> 16) % PROCESSES, parent = (pid + 1) % PROCESSES;
		struct event event = {.kind = EVENT_MAP, .pid = pid + 1, .tid = pid + 1};

		event.map = (struct unspool_map){.start = start,
						 .end = start + (choice >> 24) % 20,
						 .offset = step * ADDRESSES + start,
						 .path = "a",
						 .executable = (choice >> 32) % 4};
		for (uint64_t at = start; at < event.map.end; at++)
			model[pid][at] = event.map.executable ? step : 0;
		apply(&tasks, event);
		if ((choice >> 40) % 50 == 0) {
			event.kind = EVENT_FORK;
			event.parent.pid = event.parent.tid = parent + 1;
			memcpy(model[pid], model[parent], sizeof(*model));
			apply(&tasks, event);
		}
		for (uint64_t at = 0; at < ADDRESSES; at++) {
			const struct region *region = map_set_find(
				&tasks_thread(&tasks, parent + 1, parent + 1)->process->maps, at);

			assert_int_equal(region ? region->map.offset - region->map.start : 0,
					 model[parent][at] * ADDRESSES);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_map_replaces_what_it_overlaps),
		cmocka_unit_test(a_child_copies_maps_and_a_thread_shares_them),
		cmocka_unit_test(exec_and_snapshot_clear_maps),
		cmocka_unit_test(the_dead_are_kept_for_a_while),
		cmocka_unit_test(forks_share_maps_and_their_sum_is_limited),
		cmocka_unit_test(any_order_of_maps_and_forks_agrees_with_an_array),
		cmocka_unit_test(unused_strings_are_dropped),
	};

	return cmocka_run_group_tests_name("tasks", tests, NULL, NULL);
}
