/* Letter case and line ends in ASCII alone, whatever the locale. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Whether the first `size` bytes of `text` are those of `lower`, in either case. */
static inline bool ascii_same_letters(const char *text, const char *lower, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if ((text[i] >= 'A' && text[i] <= 'Z' ? text[i] - 'A' + 'a' : text[i]) != lower[i])
            return false;
    return true;
}

/* Makes a line feed of each carriage return that has another byte after it. */
static inline void ascii_mend_line_ends(char *text, size_t size)
{
    for (size_t i = 0; i + 1 < size; i++)
        if (text[i] == '\r' && text[i + 1] != '\n')
            text[i] = '\n';
}
