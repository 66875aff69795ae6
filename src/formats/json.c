#include "formats/json.h"

#include "base/utf8.h"

#include <string.h>

void json_append_escaped(struct buffer *json, const char *text, size_t size)
{
    for (const char *end = text + size; text < end;) {
        uint32_t character = utf8_next(&text, end);
        if (character == '"' || character == '\\')
            buffer_printf(json, "\\%c", (int)character);
        else if (character < ' ' || character == '<' || character == '>' || character == '&' ||
                 character >> 1 == 0xfffe >> 1)
            buffer_printf(json, "\\u%04x", character);
        else
            utf8_append_character(json, character);
    }
}

void json_append_string(struct buffer *json, const char *text)
{
    buffer_append_byte(json, '"');
    json_append_escaped(json, text, strlen(text));
    buffer_append_byte(json, '"');
}
