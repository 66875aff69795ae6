#include "base/utf8.h"

enum {
    INVALID = 0x110000
};

static bool is_character(uint32_t value)
{
    return value && value < INVALID && (value < 0xd800 || value > 0xdfff);
}

/* One sequence, which may stand for a surrogate. Takes one byte where there is no sequence. */
static uint32_t next_sequence(const char **at, const char *end)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*at)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    int more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || end - *at < more)
        return INVALID;
    uint32_t value = bytes[0] & (0x3fU >> more);
    for (int i = 1; i <= more; i++) {
        if (bytes[i] >> 6 != 2)
            return INVALID;
        value = value << 6 | (bytes[i] & 0x3f);
    }
    bool modified_nul = more == 1 && !value;
    if (value < least[more] && !modified_nul)
        return INVALID;
    *at += more;
    return value;
}

uint32_t utf8_next(const char **at, const char *end)
{
    uint32_t value = next_sequence(at, end);
    if (is_character(value))
        return value;
    const char *after = *at;
    uint32_t low = after < end ? next_sequence(&after, end) : INVALID;
    if (!utf16_is_pair(value, low))
        return UTF8_REPLACEMENT;
    *at = after;
    return utf16_join(value, low);
}

void utf8_append_character(struct buffer *buffer, uint32_t character)
{
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    if (!is_character(character))
        character = UTF8_REPLACEMENT;
    int more = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    buffer_append_byte(buffer, (uint8_t)(lead[more] | character >> 6 * more));
    while (more--)
        buffer_append_byte(buffer, (uint8_t)(0x80 | (character >> 6 * more & 0x3f)));
}

bool utf8_is_clean(const char *text, size_t size)
{
    for (size_t i = 0; i < size;) {
        if ((signed char)text[i] > 0) {
            i++;
            continue;
        }
        const char *at = text + i;
        if (!is_character(next_sequence(&at, text + size)))
            return false;
        i = (size_t)(at - text);
    }
    return true;
}

void utf8_append(struct buffer *buffer, const char *text, size_t size)
{
    if (utf8_is_clean(text, size)) {
        buffer_append(buffer, text, size);
        return;
    }
    for (const char *end = text + size; text < end;)
        utf8_append_character(buffer, utf8_next(&text, end));
}

void utf8_append_utf16(struct buffer *buffer, const uint16_t *chars, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bool is_pair = i + 1 < length && utf16_is_pair(chars[i], chars[i + 1]);
        utf8_append_character(buffer, is_pair ? utf16_join(chars[i], chars[i + 1]) : chars[i]);
        i += is_pair;
    }
}
