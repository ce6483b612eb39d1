/*
 * Writes JSON into a buffer, with no blanks. Each function takes the name of a member, which needs
 * no escapes, or NULL for an element of an array.
 */
#ifndef FORMATS_BASE_JSON_H
#define FORMATS_BASE_JSON_H

#include "formats/base/text.h"

/* Set the first member, and zero the rest. */
struct json {
	struct buffer *out;
	bool follows_value; /* so that a comma comes next */
	bool breaks_line;   /* set it to start the next value on a new line */
};

static inline void json_start(struct json *json, const char *name)
{
	if (json->follows_value)
		buffer_add_char(json->out, ',');
	if (unlikely(json->breaks_line))
		buffer_add_char(json->out, '\n');
	json->follows_value = true;
	json->breaks_line = false;
	if (name) {
		buffer_add_char(json->out, '"');
		buffer_add_text(json->out, name);
		buffer_add_text(json->out, "\":");
	}
}

/* The bracket is that of an object or of an array. */
static inline void json_open(struct json *json, const char *name, char bracket)
{
	json_start(json, name);
	buffer_add_char(json->out, bracket);
	json->follows_value = false;
}

static inline void json_close(struct json *json, char bracket)
{
	buffer_add_char(json->out, bracket);
	json->follows_value = true;
}

/* Closes the outermost object, and ends its line. */
static inline void json_end(struct json *json)
{
	buffer_add_text(json->out, "}\n");
	json->follows_value = false;
}

static inline void json_text(struct json *json, const char *name, const char *text)
{
	json_start(json, name);
	text_add_json(json->out, text);
}

/* Leaves out a text that is NULL or empty. */
static inline void json_known_text(struct json *json, const char *name, const char *text)
{
	if (text && *text)
		json_text(json, name, text);
}

/* For a word of our own, which needs no escapes. */
static inline void json_word(struct json *json, const char *name, const char *word)
{
	json_start(json, name);
	buffer_add_char(json->out, '"');
	buffer_add_text(json->out, word);
	buffer_add_char(json->out, '"');
}

static inline void json_number(struct json *json, const char *name, uint64_t value)
{
	json_start(json, name);
	buffer_add_decimal(json->out, value);
}

/* As a string, since many readers hold only 53 bits of a number. */
static inline void json_hex(struct json *json, const char *name, uint64_t value)
{
	json_start(json, name);
	buffer_add_text(json->out, "\"0x");
	buffer_add_hex(json->out, value);
	buffer_add_char(json->out, '"');
}

static inline void json_real(struct json *json, const char *name, double value)
{
	json_start(json, name);
	buffer_printf(json->out, "%.6g", value);
}

static inline void json_bool(struct json *json, const char *name, bool value)
{
	json_start(json, name);
	buffer_add_text(json->out, value ? "true" : "false");
}

#endif
