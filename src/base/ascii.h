/* Letter case in ASCII alone, whatever the locale. */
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
