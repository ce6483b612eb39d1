#include "unwind/sinks/formats.h"

static const struct sink_format *const formats[] = {
	&text_format,  &jsonl_format, &folded_format, &perf_script_format,
	&pprof_format, &html_format,  &trace_format,
};

const struct sink_format *sink_format_at(size_t index)
{
	return index < ARRAY_SIZE(formats) ? formats[index] : NULL;
}

const struct sink_format *sink_format_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		if (strcasecmp(formats[i]->name, name) == 0)
			return formats[i];
	return NULL;
}

const struct sink_format *sink_format_of_path(const char *path)
{
	size_t size = strlen(path);

	for (size_t i = 0; i < ARRAY_SIZE(formats); i++)
		for (size_t k = 0;
		     k < ARRAY_SIZE(formats[i]->extensions) && formats[i]->extensions[k]; k++)
			if (strcasecmp(path + size - MIN(size, strlen(formats[i]->extensions[k])),
				       formats[i]->extensions[k]) == 0)
				return formats[i];
	return NULL;
}
