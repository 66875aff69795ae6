/* What a view shows, in words, for the header of any format. */
#pragma once

#include "profile/view.h"

#define SUMMARY_MOST_FACTS 8

extern const char *const state_names[THREAD_STATES];

struct summary {
    const char *unit;      /* "ns", "bytes", "calls" or "samples" */
    struct buffer measure; /* "CPU time", "Wall-clock time" or a counter's name */
    struct buffer subject; /* the program and its JVM, as far as they are known */
    struct summary_fact {
        const char *label;
        struct buffer text;
    } facts[SUMMARY_MOST_FACTS];
    size_t fact_count;
    struct buffer caveats; /* lines, each with its '\n' */
    const char *empty;     /* why the view has no samples; NULL if it has some */
};

/* Every buffer is terminated, valid UTF-8 and without control characters. False when memory ran out. Call
 * summary_free whatever the result. */
bool summary_build(struct summary *summary, const struct view *view);
void summary_free(struct summary *summary);
/* Adds a caveat that was read from one of kiln's outputs, without advice that holds only for its source. */
void summary_inherit_caveat(struct profile *profile, const char *text, size_t size);

/* Hundredths of a percent, rounded. */
static inline unsigned basis_points(uint64_t part, uint64_t whole)
{
    return whole ? (unsigned)(((unsigned __int128)part * 10000 + whole / 2) / whole) : 0;
}
