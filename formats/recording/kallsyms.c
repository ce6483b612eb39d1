#include "formats/recording/kallsyms.h"

bool kallsyms_next(char **text, struct kallsyms_line *line)
{
	char *at = *text, *end = strchrnul(at, '\n');
	uint64_t address = 0;

	if (!*at)
		return false;
	*text = end + (*end != 0);
	*end = 0;
	/* With a quarter of a million lines, strtoull would be a noticeable part of a whole run. */
	for (; *at > ' '; at++)
		address = address << 4 | ((*at + (*at >> 6) * 9) & 0xf);
	*line = (struct kallsyms_line){address, end, end, false};
	if (end - at <= 3)
		return true;
	line->is_code = (at[1] | 0x20) == 't' || (at[1] | 0x20) == 'w';
	line->name = at + 3;

	char *tab = end[-1] == ']' ? strstr(at + 3, "\t[") : NULL;

	if (tab) {
		*tab = end[-1] = 0;
		line->module = tab + 2;
	}
	return true;
}
