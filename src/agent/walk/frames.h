/* What the walker's loop (walker.c) and its second thoughts (recovery.c) share. */
#pragma once

#include "agent/walk/walker.h"

struct frame {
    uintptr_t pc, sp, fp;
    enum pc_origin origin;
};

/* All that a walk must forget to go back. */
struct progress {
    uint32_t entries, java_frames;
    struct frame anchor; /* the Java frame below the native ones in hand; its sp is 0 if there is none */
    bool deoptimizing;
};

/* A frame near the top, whose rule was inferred or might not hold at that instant. */
struct doubt {
    struct frame frame;
    struct progress after; /* with the frame's own entry */
    const struct site *site;
};

enum {
    MOST_DOUBTS = 3
};

struct walk {
    const struct walker *walker;
    const struct walk_request *request;
    struct trace *trace;
    uintptr_t stack_top, stack_end;
    bool show_native;
    struct progress now;
    struct doubt doubts[MOST_DOUBTS];
    unsigned doubt_count;
};

static inline bool walk_append(struct walk *walk, uint64_t entry)
{
    if (walk->now.entries == walk->trace->capacity)
        return false;
    walk->trace->entries[walk->now.entries++] = entry;
    return true;
}

/* Walks from `frame` to the end. */
enum walk_stop walk_from(struct walk *walk, struct frame frame);
/* After a break: tries the other shapes that the doubted frames might have, and keeps one that leads to the
 * root. */
enum walk_stop walk_recover(struct walk *walk, enum walk_stop stop);
