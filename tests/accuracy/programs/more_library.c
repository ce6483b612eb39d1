/* Linked in where the C library has no CFI, so that more of its code is put to the test. */
#include <fnmatch.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

__attribute__((constructor)) static void use_more_of_the_library(void)
{
	const time_t moment = 1000000000;
	char text[64], word[16];
	regex_t pattern;
	regmatch_t match;
	struct tm parts;

	strftime(text, sizeof(text), "%a %F %T", gmtime_r(&moment, &parts));
	if (regcomp(&pattern, "[0-9]+-(09|1.)", REG_EXTENDED) ||
	    regexec(&pattern, text, 1, &match, 0) || fnmatch("S?n*:4[0-9]", text, 0) ||
	    sscanf(text, "%15s %d", word, &parts.tm_year) != 2)
		abort();
	regfree(&pattern);
}
