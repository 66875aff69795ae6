/* The converter's -I and -X: a regular expression over a whole frame, or a glob where the text is none. */
#pragma once

#include "profile/filter.h"

struct patterns {
    struct pattern *items; /* `include`, `exclude`, then `highlight`, which is found anywhere in a name */
    size_t count;
};

/* The options outlive the patterns. Call patterns_free whatever the result. */
bool patterns_compile(struct patterns *patterns, const struct view_options *options, struct error *error);
struct matcher patterns_matcher(struct patterns *patterns);
/* After matching: fails if an expression could not be decided, and adds a line for each that met no frame. */
bool patterns_review(const struct patterns *patterns, struct buffer *caveats, struct error *error);
void patterns_free(struct patterns *patterns);
