#include "formats/recording/tasks.h"
#include "formats/recording/maps.h"

static void clear_maps(struct tasks *tasks, struct process *process)
{
	process->program_key = 0;
	process->is_loading = false;
	map_set_free(&process->maps);
	process->version = process->cleared = ++tasks->pool.serial;
	process->generation = process->seen = 0;
}

static void process_free(struct tasks *tasks, struct process *process)
{
	if (process->owned)
		tasks->release(process->owned);
	clear_maps(tasks, process);
	free(process);
}

static struct process *find_or_add_process(struct tasks *tasks, uint32_t pid)
{
	struct process *process = table_get(&tasks->processes, pid);

	if (process)
		return process;
	process = table_alloc(&tasks->processes, pid, sizeof(*process));
	if (!process)
		return NULL;
	*process = (struct process){.pid = pid, .maps.pool = &tasks->pool};
	clear_maps(tasks, process);
	return process;
}

static void set_exit_number(struct thread *thread, uint64_t number)
{
	thread->process->exited_count -= thread->exit_number != 0;
	thread->process->exited_count += number != 0;
	thread->exit_number = number;
}

static void remove_thread(struct tasks *tasks, struct thread *thread)
{
	struct process *process = thread->process;

	set_exit_number(thread, 0);
	table_remove(&tasks->threads, thread->tid);
	free(thread);
	if (--process->thread_count == 0) {
		table_remove(&tasks->processes, process->pid);
		process_free(tasks, process);
	}
}

struct thread *tasks_thread(struct tasks *tasks, uint32_t pid, uint32_t tid)
{
	struct thread *thread = table_get(&tasks->threads, tid);

	if (thread && thread->process->pid == pid)
		return thread;
	if (thread)
		remove_thread(tasks, thread);

	struct process *process = find_or_add_process(tasks, pid);

	thread = process ? table_alloc(&tasks->threads, tid, sizeof(*thread)) : NULL;
	if (!thread)
		return NULL;
	*thread = (struct thread){.tid = tid, .process = process};
	process->thread_count++;
	return thread;
}

/* A program can't be unloaded, so what is generated in its place is a copy, as on huge pages. */
static bool is_moved_program(const struct process *process, const struct unspool_map *map)
{
	const struct region *old = process->program_key && map->executable
					   ? map_set_find(&process->maps, map->start)
					   : NULL;

	return old && old->key == process->program_key && !map->id.size &&
	       maps_may_hold_jit_code(map);
}

static int add_map(struct tasks *tasks, struct process *process, struct unspool_map map,
		   struct unspool_error *error)
{
	uint64_t before = map_set_totals(&process->maps).hash;

	if (is_moved_program(process, &map))
		return 0;
	map.path = map.executable ? strings_intern(&tasks->strings, map.path) : "";
	TRY_ALLOC(map.path, error);
	TRY(map_set_put(&process->maps, &map, error));
	if (process->is_loading && map.executable && map.start < map.end &&
	    !maps_is_generated(&map)) {
		process->program_key = map_set_find(&process->maps, map.start)->key;
		process->is_loading = false;
	}
	if (map.executable || map_set_totals(&process->maps).hash != before)
		process->version = ++tasks->pool.serial;
	return 0;
}

static void inherit(struct tasks *tasks, struct thread *child, const struct event *event)
{
	const struct thread *creator = table_get(&tasks->threads, event->parent.tid);
	const struct process *parent = table_get(&tasks->processes, event->parent.pid);
	struct process *process = child->process;

	child->name = creator ? creator->name : NULL;
	set_exit_number(child, 0);
	child->mark = child->second_mark = 0;
	if (process == parent)
		return;
	clear_maps(tasks, process);
	process->mark = 0;
	if (!parent)
		return;
	process->maps = map_set_copy(&parent->maps);
	process->seen = parent->seen;
	process->program_key = parent->program_key;
}

static void note_exit(struct tasks *tasks, struct thread *thread)
{
	uint64_t number = ++tasks->exit_count;
	uint32_t *slot = &tasks->recent_exits[number % TASKS_EXITS_KEPT];
	struct thread *oldest = table_get(&tasks->threads, *slot);

	*slot = thread->tid;
	set_exit_number(thread, number);
	if (oldest && oldest->exit_number && oldest->exit_number + TASKS_EXITS_KEPT == number)
		remove_thread(tasks, oldest);
}

int tasks_apply(struct tasks *tasks, const struct event *event, struct unspool_error *error)
{
	if (!event_is_of_task(event))
		return 0;

	struct thread *thread = tasks_thread(tasks, event->pid, event->tid);

	TRY_ALLOC(thread, error);
	switch (event->kind) {
	case EVENT_MAP:
		return add_map(tasks, thread->process, event->map, error);
	case EVENT_FORK:
		inherit(tasks, thread, event);
		return 0;
	case EVENT_EXIT:
		note_exit(tasks, thread);
		return 0;
	case EVENT_NAME:
		thread->name = strings_intern(&tasks->strings, event->name);
		return thread->name ? 0 : fail_memory(error);
	case EVENT_EXEC:
		/* A thread that calls exec takes the ID of the leader, whose exit came first. */
		set_exit_number(thread, 0);
		clear_maps(tasks, thread->process);
		thread->process->is_loading = true;
		return 0;
	default:
		clear_maps(tasks, thread->process);
		thread->process->generation = event->generation;
		return 0;
	}
}

static bool intern_again(struct tasks *tasks, const char **text)
{
	if (!*text)
		return true;
	*text = strings_intern(&tasks->strings, *text);
	return *text;
}

static int intern_path_again(void *tasks, struct region *region, struct unspool_error *error)
{
	return intern_again(tasks, &region->map.path) ? 0 : fail_memory(error);
}

int tasks_drop_unused_strings(struct tasks *tasks, struct unspool_error *error)
{
	if (tasks->strings.copies.count < 2 * tasks->strings_in_use + TASKS_EXITS_KEPT)
		return 0;

	CLEANUP(strings_free) __attribute__((unused)) struct strings old = tasks->strings;

	tasks->strings = (struct strings){0};
	table_for_each (slot, &tasks->threads)
		TRY_ALLOC(intern_again(tasks, &((struct thread *)slot->pointer)->name), error);
	table_for_each (slot, &tasks->processes)
		TRY(map_set_visit(&((struct process *)slot->pointer)->maps, 0, intern_path_again,
				  tasks, error));
	tasks->strings_in_use = tasks->strings.copies.count;
	return 0;
}

void tasks_forget(struct tasks *tasks)
{
	table_for_each (slot, &tasks->processes)
		process_free(tasks, slot->pointer);
	table_free_all(&tasks->threads);
	table_free(&tasks->processes);
}

void tasks_free(struct tasks *tasks)
{
	tasks_forget(tasks);
	strings_free(&tasks->strings);
}
