#include "formats/recording/launchers.h"

#include "formats/base/file.h"

#include <fnmatch.h>
#include <stdio.h>

#define DIGITS "0123456789"

static const struct launcher launchers[] = {
	{.names = "python pypy python3.[0-9][0-9][dt] python3-dbg",
	 .naming = "-m",
	 .flags = "bBdEiIOPqRsSuvx",
	 .letters = "WX"},
	{.names = "node nodejs",
	 .opaque = "--eval* --print* --run* inspect",
	 .alone = "--no-* --perf-* --trace-gc* --trace-warnings --expose[-_]gc --inspect "
		  "--inspect-brk --prof --jitless --enable-source-maps --interpreted-frames-*",
	 .valued = "--require --import --loader",
	 .letters = "rC"},
	{.names = "ruby jruby",
	 .alone = "--*jit --disable-* --enable-* --verbose",
	 .flags = "adlnpsSvwUW" DIGITS,
	 .suffixed = ":iF",
	 .letters = "CEIr"},
	{.names = "perl",
	 .flags = "acdfglnpsStTuUwWX" DIGITS,
	 .suffixed = ":CDFimM",
	 .letters = "I"},
	{.names = "php",
	 .opaque = "-- --run* --file* --process-*",
	 .naming = "-f",
	 .flags = "CeHnq",
	 .letters = "cdz"},
	{.names = "sh ash bash dash ksh mksh zsh",
	 .alone = "--login --noprofile --norc --posix",
	 .valued = "[-+][oO] -[aeux][aeux]o -[aeux]o -[aeux][aeux][aeux]o --rcfile",
	 .flags = "aCeEfilmnpruvx"},
	{.names = "java",
	 .opaque = "--module=*",
	 .naming = "-jar -m --module",
	 .alone = "-[DX]?* -agent*:* -javaagent:* -verbose* -[de]a -[de]a:* -server -client "
		  "--enable-preview",
	 .valued = "-cp -classpath --class-path -p --module-path --add-modules --add-opens "
		   "--add-exports"},
	{.names = "lua luajit", .flags = "EiWv", .suffixed = "O", .letters = "jl"},
	{.names = "tclsh wish", .valued = "-encoding"},
	{.names = "Rscript", .alone = "--vanilla --no-*"},
	{.names = "julia",
	 .opaque = "--eval* --print* --module*",
	 .alone = "-[gO][0-3]",
	 .flags = "iq",
	 .letters = "JLpt"},
	{.names = "dotnet", .verbs = "exec"},
	{.names = "mono", .alone = "--debug --llvm"},
	{.names = "escript", .flags = "cdins"},

	{.names = "env",
	 .runs_program = true,
	 .opaque = "--s*",
	 .alone = "[!-]*=* - --ignore-environment",
	 .flags = "iv",
	 .letters = "Cu"},
	{.names = "sudo doas",
	 .runs_program = true,
	 .alone = "[!-]*=*",
	 .flags = "EHn",
	 .letters = "gu"},
	{.names = "nice", .runs_program = true, .flags = DIGITS, .letters = "n"},
	{.names = "ionice", .runs_program = true, .flags = "t", .letters = "cn"},
	{.names = "timeout",
	 .runs_program = true,
	 .takes_number = true,
	 .alone = "--foreground --preserve-status",
	 .flags = "v",
	 .letters = "ks"},
	{.names = "taskset", .runs_program = true, .takes_number = true, .flags = "ac"},
	{.names = "chrt", .runs_program = true, .takes_number = true, .flags = "bfior"},
	{.names = "stdbuf", .runs_program = true, .letters = "eio"},
	{.names = "time", .runs_program = true, .flags = "apqv", .letters = "fo"},
	{.names = "nohup setsid", .runs_program = true, .flags = "cfw"},
	{.names = "perf perf_ simpleperf",
	 .runs_program = true,
	 .verbs = "record",
	 .alone = "--all-* --no-* --buildid-* --sample-* --*-events --off-cpu --per-thread --quiet "
		  "--threads --namespaces --user-regs --timestamp --data --weight",
	 .valued = "--call-graph --event --freq --count --output --mmap-pages --pid --tid --cpu "
		   "--clockid --delay --filter --duration",
	 .flags = "abBdgiNnPqRsTvW",
	 .suffixed = "ISz",
	 .letters = "cCDefFGjkmoprtu"},
};

bool launcher_lists(const char *list, const char *word)
{
	char pattern[32];

	for (size_t size; list && *list; list += size + (list[size] == ' ')) {
		size = strcspn(list, " ");
		snprintf(pattern, sizeof(pattern), "%.*s", (int)size, list);
		if (fnmatch(pattern, word, 0) == 0)
			return true;
	}
	return false;
}

const struct launcher *launcher_find(const char *path)
{
	char name[32];
	size_t size = strlen(path_base(path));

	if (size >= sizeof(name))
		return NULL;
	memcpy(name, path_base(path), size);
	while (size && strchr(DIGITS ".", name[size - 1]))
		size--;
	name[size] = 0;
	for (size_t i = 0; i < ARRAY_SIZE(launchers); i++)
		if (launcher_lists(launchers[i].names, name))
			return &launchers[i];
	return NULL;
}
