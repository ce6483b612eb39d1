#include "unwind/analysis/patterns.h"

#define VERDICT_LIMIT (1 << 20)

bool patterns_match(const struct patterns *patterns, struct table *verdicts,
		    const struct unspool_frame *frame)
{
	uint64_t verdict = table_get_number(verdicts, frame->key);
	bool matches = false;

	if (verdict || !frame->function || !patterns->texts.count)
		return verdict > 1;
	vector_for_each (text, &patterns->texts)
		matches = matches || strstr(frame->function, *text);
	vector_for_each (expression, &patterns->expressions)
		matches = matches || regexec(*expression, frame->function, 0, NULL, 0) == 0;
	if (verdicts->count == VERDICT_LIMIT)
		table_free(verdicts);
	/* Without memory it is just worked out again. */
	table_put_number(verdicts, frame->key, 1 + matches);
	return matches;
}

void patterns_free(struct patterns *patterns)
{
	vector_for_each (expression, &patterns->expressions) {
		regfree(*expression);
		free(*expression);
	}
	free(patterns->expressions.items);
	free(patterns->texts.items);
}
