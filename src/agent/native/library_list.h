/* What libraries_refresh publishes and libraries_find searches. */
#pragma once

#include "agent/native/libraries.h"

#include <stddef.h>

/* Sorted by address. A list is written over while a slow reader may still be in it, so it is never freed
 * early, and a slot that once held a library always holds one. */
struct library_list {
    struct library_list *older;
    size_t capacity;
    atomic_size_t count;
    const struct library *_Atomic slots[];
};

/* The first member of `struct libraries`. */
struct published_libraries {
    struct library_list *_Atomic list;
    atomic_uint version; /* rises after `list` has changed, before the former list is written over */
};
