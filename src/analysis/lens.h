/* A lens is the samples of one event that a question is about, added up by stack. Two events are never mixed.
 */
#pragma once

#include "analysis/code.h"
#include "analysis/sum.h"

enum lens_kind {
    LENS_CPU,  /* CPU samples, or else the running ones of the wall clock */
    LENS_WORK, /* wall-clock samples of threads that had work, running or not */
    LENS_LOCK,
    LENS_ALLOC,
    LENS_LIVE,
    LENS_NATIVEMEM,
    LENS_NATIVELOCK,
    LENS_TTSP,
    LENS_TRACE,
    LENS_OTHER, /* the main event, where no other lens shows it */
    LENS_KINDS
};

/* What a sample's thread was doing. */
enum activity {
    DOING_RUN,
    DOING_BLOCK, /* waiting for a lock */
    DOING_IO,
    DOING_WAIT,
    DOING_NOTHING, /* waiting for work */
    ACTIVITIES
};

struct row {
    uint32_t stack, top_class, detail;
    uint32_t activity;
    struct sum sum;
};

struct lens {
    enum event_kind event; /* EVENT_KINDS: not recorded */
    enum unit unit;        /* UNIT_COUNT where the samples have no weights */
    const char *measure;   /* what a share is of: "CPU time" */
    struct interner rows;
    struct sum total;
    struct sum idle; /* of the event's samples that were left out, as waiting for work */
};

struct lenses {
    struct lens all[LENS_KINDS];
    const struct code *code;
    struct stack_clues *stack_clues; /* for each stack */
    uint32_t *resting_stack;         /* for each thread: the one where it waited throughout, or 0 */
    bool *is_idle_task;              /* for each thread: perf samples idle processors as "swapper" */
    bool mode_unknown;               /* the input does not say what its samples count */
};

/* False when memory ran out. Call lenses_free whatever the result. */
bool lenses_build(struct lenses *lenses, const struct code *code);
void lenses_free(struct lenses *lenses);
enum activity lenses_activity(const struct lenses *lenses, const struct profile_sample *sample);

static inline const struct row *lens_row(const struct lens *lens, uint32_t index)
{
    return (const struct row *)lens->rows.items.data + index;
}
