/* Where .NET's managed code lies, from the runtime's and the rundown's method and module events. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "profile/profile.h"

/* Zero but for `profile` is an empty one. Running out of memory fails the cursor, or sticks to `text`. */
struct nettrace_methods {
    struct profile *profile;
    struct buffer ranges;
    struct map modules; /* an id to the profile's string for its name */
    struct buffer text;
};

/* Appends a terminated UTF-16 string as UTF-8. */
void nettrace_read_text(struct cursor *in, struct buffer *text);
/* From a verbose method event. `loaded` is in ticks, and 0 where the event does not tell of a load. */
void nettrace_add_method(struct nettrace_methods *methods, struct cursor *in, uint64_t loaded);
/* From a module event that has `skipped` bytes between the id and the path. */
void nettrace_add_module(struct nettrace_methods *methods, struct cursor *in, unsigned skipped);
/* Comes between the last addition and the first search. */
void nettrace_sort_methods(struct nettrace_methods *methods);
/* The frame of the method that was at an address at that time, or 0. */
uint32_t nettrace_find_frame(struct nettrace_methods *methods, uint64_t address, uint64_t ticks);
void nettrace_free_methods(struct nettrace_methods *methods);
