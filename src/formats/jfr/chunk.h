/* The state of reading one input, shared by the passes over each chunk: reader.c finds the chunk and its
 * constants, facts.c learns how it was recorded, and only then samples.c counts its samples. */
#pragma once

#include "formats/jfr/constants.h"
#include "formats/jfr/format.h"

enum jfr_recorder {
    RECORDER_JDK,
    RECORDER_ASYNC_PROFILER,
    RECORDER_KILN,
};

/* Ids of strings: the last value of each setting that gives samples their meaning, or 0. */
struct jfr_settings {
    uint32_t event, interval, wall, engine, enabled, period, format;
};

struct jfr_chunk {
    struct cursor in;
    struct jfr_constants constants;
    struct profile *profile;
    struct jfr_header header;
    uint64_t start, end; /* of what can be read; `end` differs from the header's in a cut chunk */

    /* A chunk with no settings keeps those of the one before, if that had the same recorder. */
    enum jfr_recorder recorder;
    struct jfr_settings settings;
    bool settings_are_own;

    /* What the settings say. */
    enum event_kind execution_event;       /* what a jdk.ExecutionSample is */
    bool states_mean_wall;                 /* unless it has a thread state */
    struct profile_event how[EVENT_KINDS]; /* as profile_add_event takes it */
    bool announced[EVENT_KINDS];           /* to the profile */

    struct {
        uint64_t ticks, thread;
    } last_execution;
    uint64_t latest_ticks;  /* of a sample, from the chunk's start */
    uint64_t sample_events; /* in the whole input */
};

/* Takes one event. A failure is the cursor's. */
typedef void jfr_handler(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots);
extern jfr_handler *const jfr_fact_handlers[SHAPE_COUNT];
extern jfr_handler *const jfr_sample_handlers[SHAPE_COUNT];

/* Before and after the events that jfr_fact_handlers take. */
void jfr_facts_begin(struct jfr_chunk *chunk);
bool jfr_facts_end(struct jfr_chunk *chunk);
/* Tells the profile that the chunk records an event, before its first sample. */
bool jfr_announce(struct jfr_chunk *chunk, enum event_kind event);
uint64_t jfr_ticks_to_ns(const struct jfr_chunk *chunk, uint64_t ticks);
