/* From whatever a JVM or a file calls text to valid UTF-8 that holds no NUL. */
#pragma once

#include "base/buffer.h"

#define UTF8_REPLACEMENT 0xfffd

/* Takes one character, of UTF-8 or the JVM's modified UTF-8, from `*at`, which is before `end`. A NUL, half a
 * surrogate pair and each byte that is part of no character give UTF8_REPLACEMENT. */
uint32_t utf8_next(const char **at, const char *end);
/* What is no character, or is NUL, is appended as UTF8_REPLACEMENT. */
void utf8_append_character(struct buffer *buffer, uint32_t character);
/* Appends any bytes, as utf8_next reads them. */
void utf8_append(struct buffer *buffer, const char *text, size_t size);
/* The same for Java's characters. */
void utf8_append_utf16(struct buffer *buffer, const uint16_t *chars, size_t length);
/* Whether utf8_append would leave the bytes as they are. */
bool utf8_is_clean(const char *text, size_t size);

static inline bool utf16_is_pair(uint32_t high, uint32_t low)
{
    return high >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10;
}

static inline uint32_t utf16_join(uint32_t high, uint32_t low)
{
    return 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff));
}
