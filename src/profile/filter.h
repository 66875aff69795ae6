/* Which samples are wanted: by event, by thread state and by the frames in their stacks. */
#pragma once

#include "options/options.h"
#include "profile/profile.h"

/* Takes the place of globs for -I and -X. */
struct matcher {
    /* `pattern` counts through the options' `include`, their `exclude` and then `highlight`. */
    bool (*matches)(void *context, size_t pattern, const char *name);
    void *context;
};

enum {
    FILTER_INCLUDED = 1,
    FILTER_EXCLUDED = 2,
};

/* `name` is NULL for the main event. With nothing recorded that gives EVENT_KINDS. */
bool filter_event(const struct profile *profile, const char *name, enum event_kind *event,
                  struct error *error);
/* Gives a bit for each enum thread_state in the comma-separated `list`; all of them for NULL. */
bool filter_states(const char *list, unsigned *states, struct error *error);
/* Which of FILTER_INCLUDED and FILTER_EXCLUDED a frame of this name is, with or without its suffix. `name`
 * keeps its content. `matcher` is NULL for globs. */
uint8_t filter_frame(const struct view_options *options, const struct matcher *matcher, struct buffer *name,
                     const char *suffix);
bool filter_highlights(const struct view_options *options, const struct matcher *matcher, const char *name);

/* Whether a stack is shown. `verdict` is the union of its frames'. */
static inline bool filter_keeps(const struct view_options *options, unsigned verdict)
{
    return verdict == (options->include.count ? FILTER_INCLUDED : 0);
}

/* Over the whole name. `*` is any text, and `.` and `/` stand for each other, so that one pattern serves
 * every format's spelling of a class. */
bool glob_matches(const char *glob, const char *name);
