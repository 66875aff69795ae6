/* JSON strings that are safe inside an HTML or SVG script element too. */
#pragma once

#include "base/buffer.h"

/* Any bytes, as valid UTF-8, without the quotes. */
void json_append_escaped(struct buffer *json, const char *text, size_t size);
/* With the quotes. */
void json_append_string(struct buffer *json, const char *text);
