#include "unwind/analysis/signature.h"

#include "formats/base/file.h"
#include "formats/base/vector.h"
#include "formats/recording/names.h"
#include "formats/recording/signals.h"
#include "unwind/analysis/matching.h"

#include <fnmatch.h>
#include <signal.h>

#define NAMES_SHOWN 3
/* A stack has overflowed if it is this deep, and some functions keep coming back at its tip. */
#define OVERFLOW_DEPTH 500
#define OVERFLOW_WINDOW 400
#define OVERFLOW_TURNS 8

/* Whether these have names depends on the workstation, and which code runs on the processor. */
static const char *const system_libraries[] = {
	"libc.so*",	"libc-2.*.so",	 "ld-linux*",	"ld-2.*.so",	 "ld-musl-*",
	"libpthread*",	"libstdc++.so*", "libc++.so*",	"libc++abi.so*", "libc++_shared.so",
	"libgcc_s.so*", "libunwind.so*", "lib?san.so*", "libubsan.so*",	 "\\[vdso*",
};

/* The ways out of a program, for where they are linked into it. */
static const char *const exits[] = {
	"abort",
	"raise",
	"gsignal",
	"kill",
	"tgkill",
	"pthread_kill",
	"malloc_printerr",
	"_start",
	"__*",
	"_Unwind_*",
	"std::terminate",
	"std::__throw_*",
	"std::__glibcxx_assert_fail",
	"std::rethrow_exception",
	"core::panicking::*",
	"std::panicking::*",
	"std::sys::*",
	"std::sys_common::*",
	"std::process::abort",
	"std::rt::*",
	"rust_panic*",
	"rust_begin_unwind",
	"panic_abort::*",
	"core::*_failed",
	"core::*_fail",
	"runtime.*",
	"gopanic",
	"g_assertion_message*",
	"absl::*log_internal::*",
	"google::LogMessage*",
	"faulthandler_*",
	"_int_*",
	"free",
	"malloc",
	"calloc",
	"realloc",
	"munmap_chunk",
	"unlink_chunk",
	"malloc_consolidate",
	"sysmalloc",
	"core::option::Option::unwrap",
	"core::option::Option::expect",
	"core::result::Result::unwrap",
	"core::result::Result::expect",
	"core::ops::function::*",
};

bool is_crash(const struct unspool_sample *sample)
{
	return sample->signal > 0 && sample->signal <= 64 && CORE_SIGNALS & BIT(sample->signal - 1);
}

static bool matches(const char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

/* An inlined call's name may lack the parameters and the result that its symbol would have. */
static void add_bare_name(struct buffer *out, const char *name)
{
	static const char anonymous[] = "(anonymous namespace)";
	size_t start = out->size, depth = 0;

	for (const char *at = name; *at; at++) {
		size_t whole = starts_with(at, anonymous)      ? strlen(anonymous)
			       : starts_with(at, "operator()") ? strlen("operator()")
			       : starts_with(at, "operator")   ? strcspn(at, "(")
			       : starts_with(at, ".(")	       ? strcspn(at, ")") + 1
			       : at == name && *at == '<'      ? strlen(at)
							       : 0;

		whole = MIN(whole, strlen(at));
		if (whole && !depth) {
			buffer_add(out, at, whole);
			at += whole - 1;
		} else if (*at == '<' || *at == '(') {
			depth++;
		} else if (*at == '>' || *at == ')') {
			depth -= depth > 0;
		} else if (*at == ' ' && !depth && at > name && at[-1] == ')') {
			at += strcspn(at, ":") - 1; /* qualifiers */
		} else if (*at == ' ' && !depth) {
			out->size = start;
		} else if (!depth) {
			buffer_add_char(out, *at);
		}
	}
}

/* NULL if memory ran out. */
static const char *name_of(const struct unspool_frame *frame, struct buffer *name)
{
	CLEANUP(buffer_free) struct buffer compiled = {0};

	name->size = 0;
	if (!frame->function || frame->jit || frame->runtime) {
		frame_add_label(name, frame);
		return buffer_text(name);
	}
	add_compiled_name(&compiled, frame->function);
	add_bare_name(name, buffer_text(&compiled) ?: "");
	return compiled.failed ? NULL : buffer_text(name);
}

static bool is_plumbing(const struct unspool_frame *frame, const char *name)
{
	if (frame->runtime)
		return false;
	return frame->method == UNSPOOL_METHOD_KERNEL || frame->machinery ||
	       matches(exits, ARRAY_SIZE(exits), name) ||
	       (frame->map && matches(system_libraries, ARRAY_SIZE(system_libraries),
				      path_base(frame->map->path)));
}

/* A handler that ends the program is not the cause, unless it has a fault of its own. */
static size_t first_of_cause(const struct unspool_stack *stack)
{
	const bool is_fault = signal_cause(stack->sample).has_fault_address;

	for (size_t i = 0; i < stack->frame_count && !is_fault; i++) {
		const struct unspool_frame *frame = &stack->frames[i];

		if (frame->function && strstr(frame->function, "assert"))
			break;
		if (frame->method == UNSPOOL_METHOD_SIGNAL)
			return i;
	}
	return 0;
}

struct names {
	struct arena arena;
	VECTOR(const char *) list;
};

static void names_free(struct names *names)
{
	arena_free(&names->arena);
	free(names->list.items);
}

static bool list_names(const struct unspool_stack *stack, size_t first, size_t limit,
		       bool keeps_plumbing, struct names *names, struct signature *signature)
{
	CLEANUP(buffer_free) struct buffer scratch = {0};

	for (size_t i = first; i < stack->frame_count && names->list.count < limit; i++) {
		const struct unspool_frame *frame = &stack->frames[i];
		const char *name = name_of(frame, &scratch);

		if (!name)
			return false;
		if (keeps_plumbing ? frame->method == UNSPOOL_METHOD_KERNEL
				   : is_plumbing(frame, name))
			continue;
		if (!signature->build.size && frame->map)
			signature->build = frame->map->id;
		name = arena_text(&names->arena, name, scratch.size);
		if (!name || !vector_push(&names->list, name))
			return false;
	}
	return true;
}

/* Where in its cycle a recursion runs out of stack is chance, so those names are sorted. */
static bool keep_recursion(struct names *names)
{
	const char *sorted[OVERFLOW_WINDOW];
	size_t count = names->list.count, kept = 0;

	if (count < OVERFLOW_WINDOW)
		return false;
	qsort(memcpy(sorted, names->list.items, sizeof(sorted)), count, sizeof(*sorted),
	      compare_texts);
	for (size_t i = 0; i + OVERFLOW_TURNS <= count; i++)
		if (!strcmp(sorted[i], sorted[i + OVERFLOW_TURNS - 1]))
			names->list.items[kept++] = sorted[i];
	names->list.count = kept ?: count;
	return kept;
}

bool signature_of(const struct unspool_stack *stack, struct signature *signature)
{
	CLEANUP(names_free) struct names names = {0};
	size_t first = first_of_cause(stack), shown = 0;
	int signal = stack->sample->signal;
	const char *last = "";

	signature->text.size = signature->frames.size = signature->build.size = 0;
	if (!list_names(stack, first, OVERFLOW_WINDOW, false, &names, signature) ||
	    (!names.list.count && !list_names(stack, first, NAMES_SHOWN, true, &names, signature)))
		return false;

	bool overflowed = stack->frame_count >= OVERFLOW_DEPTH && (signal == SIGSEGV || first) &&
			  keep_recursion(&names);

	buffer_add_text(&signature->text, signal_name(signal).text);
	for (size_t i = 0; i < names.list.count && shown < NAMES_SHOWN; i++) {
		if (!strcmp(names.list.items[i], last))
			continue;
		last = names.list.items[i];
		buffer_add_text(&signature->text, shown++      ? (overflowed ? ", " : " < ")
						  : overflowed ? " in the recursion of "
							       : " in ");
		buffer_add_text(&signature->text, last);
		buffer_add_string(&signature->frames, last);
	}
	return buffer_text(&signature->text) && !signature->frames.failed;
}

void signature_free(struct signature *signature)
{
	buffer_free(&signature->text);
	buffer_free(&signature->frames);
}
