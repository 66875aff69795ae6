#include "analysis/lens.h"

#include "base/util.h"

#include <stdlib.h>
#include <string.h>

#define RESTING_SHARE 0.995
#define RESTING_LOOKS 8 /* a virtual thread may have been picked just once */

static const struct {
    enum event_kind event;
    const char *measure;
} plain[LENS_KINDS] = {
    [LENS_CPU] = {EVENT_CPU, "CPU time"},
    [LENS_WORK] = {EVENT_WALL, "the working threads' time"},
    [LENS_LOCK] = {EVENT_LOCK, "the time spent waiting for locks"},
    [LENS_ALLOC] = {EVENT_ALLOC, "allocated memory"},
    [LENS_LIVE] = {EVENT_LIVE, "live memory"},
    [LENS_NATIVEMEM] = {EVENT_NATIVEMEM, "allocated native memory"},
    [LENS_NATIVELOCK] = {EVENT_NATIVELOCK, "the time spent waiting for native locks"},
    [LENS_TTSP] = {EVENT_TTSP, "the time to reach safepoints"},
    [LENS_TRACE] = {EVENT_TRACE, "the time in traced methods"},
    [LENS_OTHER] = {EVENT_KINDS, "the samples"},
};

static bool has_states(const struct lenses *lenses, enum event_kind event)
{
    return event == EVENT_WALL || event == EVENT_LOCK || event == EVENT_NATIVE_METHOD ||
           (lenses->mode_unknown && event == lenses->all[LENS_CPU].event);
}

/* The JDK calls a thread in native code runnable, and so do recorders that ask it. */
static enum activity by_stack(const struct lenses *lenses, const struct profile_sample *sample)
{
    unsigned clues = lenses->stack_clues[sample->stack].top;
    bool trusted = lenses->code->profile->facts.has_counters && sample->state != STATE_DEFAULT;
    bool runs =
        (sample->state == STATE_RUNNING || sample->state == STATE_DEFAULT) && sample->event != EVENT_LOCK;
    if (!has_states(lenses, sample->event) || (runs && (trusted || !(clues & CLUE_WAITS))))
        return DOING_RUN;
    if (sample->state == STATE_BLOCKED || clues & CLUE_FOR_LOCK)
        return DOING_BLOCK;
    if (clues & CLUE_FOR_WORK && !(clues & CLUE_FOR_OTHERS))
        return DOING_NOTHING;
    if (sample->event == EVENT_LOCK && !(clues & CLUE_FOR_OTHERS)) /* the JDK records every park */
        return sample->state != STATE_WAITING ||
                       strstr(profile_string(lenses->code->profile, sample->top_class), "Lock")
                   ? DOING_BLOCK
                   : DOING_NOTHING;
    return sample->state == STATE_IO || clues & CLUE_IO ? DOING_IO : DOING_WAIT;
}

static bool is_jvm_own(const struct code *code, uint32_t stack)
{
    struct profile_stack frames = profile_stack(code->profile, stack);
    for (uint32_t i = frames.depth; i--;)
        if (code_of(code, frames.frames[i])->origin > ORIGIN_NATIVE)
            return false;
    return true;
}

static bool concerns_carriers(const struct profile_sample *sample)
{
    return sample->state == STATE_QUEUED || sample->state == STATE_PINNED;
}

enum activity lenses_activity(const struct lenses *lenses, const struct profile_sample *sample)
{
    if (lenses->is_idle_task[sample->thread])
        return DOING_NOTHING;
    enum activity activity = by_stack(lenses, sample);
    if (concerns_carriers(sample)) /* wherever it is, it wants one or keeps one */
        return activity == DOING_NOTHING || sample->state == STATE_QUEUED ? DOING_WAIT : activity;
    if (activity == DOING_RUN || activity == DOING_NOTHING || sample->event == EVENT_LOCK)
        return activity;
    if (lenses->code->is_jvm && is_jvm_own(lenses->code, sample->stack))
        return DOING_NOTHING;
    bool rests = sample->stack && lenses->resting_stack[sample->thread] == sample->stack;
    return rests && activity != DOING_BLOCK && !(lenses->stack_clues[sample->stack].top & CLUE_FOR_OTHERS)
               ? DOING_NOTHING
               : activity;
}

/* A thread that waits in one place throughout, as main often does, has no work. That place is found by a
 * majority vote, and then counted. */
static bool find_resting(struct lenses *lenses, const struct profile *profile)
{
    struct vote {
        uint64_t lead, there, all, looks;
    } *votes = calloc(profile->threads.count, sizeof *votes);
    for (int pass = 0; votes && pass < 2; pass++) {
        for (uint32_t i = 0; i < profile->samples.count; i++) {
            const struct profile_sample *sample = profile_sample(profile, i);
            struct vote *vote = &votes[sample->thread];
            uint32_t *stack = &lenses->resting_stack[sample->thread];
            uint64_t count = sample->event == EVENT_WALL ? sample->weight.count : 0;
            if (pass) {
                vote->all += count;
                vote->looks += count ? sample->weight.observations : 0;
                vote->there += *stack == sample->stack ? count : 0;
            } else if (*stack == sample->stack) {
                vote->lead += count;
            } else {
                *stack = count > vote->lead ? sample->stack : *stack;
                vote->lead = count > vote->lead ? count - vote->lead : vote->lead - count;
            }
        }
    }
    for (uint32_t i = 0; votes && i < profile->threads.count; i++)
        if (!i || (double)votes[i].there < RESTING_SHARE * (double)votes[i].all ||
            (profile_thread_is_virtual(profile_thread(profile, i)) && votes[i].looks < RESTING_LOOKS))
            lenses->resting_stack[i] = 0;
    free(votes);
    return votes;
}

static void choose_events(struct lenses *lenses, const struct profile *profile)
{
    const struct profile_event *events = profile->facts.events;
    struct lens *cpu = &lenses->all[LENS_CPU], *other = &lenses->all[LENS_OTHER];
    enum event_kind main = profile_main_event(profile);
    for (enum lens_kind kind = 0; kind < LENS_KINDS; kind++) {
        enum event_kind event = plain[kind].event;
        lenses->all[kind].event = event < EVENT_KINDS && events[event].recorded ? event : EVENT_KINDS;
        lenses->all[kind].measure = plain[kind].measure;
    }
    lenses->mode_unknown = main < EVENT_KINDS && events[main].unit == UNIT_COUNT &&
                           !profile->facts.recorder && !profile->facts.jvm_name &&
                           (main == EVENT_CPU || !strcmp(profile_event_name(profile, main), "samples"));
    if (lenses->mode_unknown) {
        cpu->event = main;
        cpu->measure = "the samples of running code";
    } else if (events[EVENT_CPU_TIME].total.count) {
        cpu->event = EVENT_CPU_TIME;
    } else if (cpu->event == EVENT_KINDS || events[EVENT_CPU].counter) {
        cpu->event = lenses->all[LENS_WORK].event;
        cpu->measure = "the running threads' time";
    }
    other->event = main;
    for (enum lens_kind kind = 0; kind < LENS_OTHER; kind++)
        if (lenses->all[kind].event == main)
            other->event = EVENT_KINDS;
    if (lenses->mode_unknown && lenses->all[LENS_WORK].event == EVENT_KINDS) {
        lenses->all[LENS_WORK].event = main;
        lenses->all[LENS_WORK].measure = "the samples of threads with work";
    }
    for (struct lens *lens = lenses->all; lens < lenses->all + LENS_KINDS; lens++)
        lens->unit = lens->event < EVENT_KINDS && events[lens->event].total.value ? events[lens->event].unit
                                                                                  : UNIT_COUNT;
}

static void add_sample(struct lens *lens, const struct profile_sample *sample, enum activity activity,
                       bool counted, unsigned batch)
{
    double value = (double)(counted ? sample->weight.count : sample->weight.value);
    if (activity == DOING_NOTHING) {
        sum_add_sample(&lens->idle, sample->weight, value, batch);
        return;
    }
    bool has_detail = sample->event != EVENT_CPU && sample->event != EVENT_WALL;
    struct row key = {.stack = sample->stack,
                      .top_class = sample->top_class,
                      .detail = has_detail                  ? sample->detail
                                : concerns_carriers(sample) ? sample->state
                                                            : 0,
                      .activity = activity};
    uint32_t index = interner_add(&lens->rows, &key, offsetof(struct row, sum), sizeof key.sum);
    if (lens->rows.failed)
        return;
    sum_add_sample(&((struct row *)lens->rows.items.data)[index].sum, sample->weight, value, batch);
    sum_add_sample(&lens->total, sample->weight, value, batch);
}

static bool add_samples(struct lenses *lenses, const struct profile *profile)
{
    uint64_t grain = max_u64(profile->time_grain_ns, 1), first = profile->facts.start_ns / grain;
    uint64_t buckets = profile->facts.end_ns / grain - first + 1;
    bool failed = false;
    for (uint32_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = profile_sample(profile, i);
        enum activity activity = lenses_activity(lenses, sample);
        uint64_t bucket = min_u64(max_u64(sample->time_ns / grain, first) - first, buckets - 1);
        for (enum lens_kind kind = 0; kind < LENS_KINDS; kind++) {
            struct lens *lens = &lenses->all[kind];
            if (lens->event != sample->event || (kind == LENS_CPU && activity != DOING_RUN))
                continue;
            add_sample(lens, sample, activity, !profile->facts.events[sample->event].total.value,
                       (unsigned)((unsigned __int128)bucket * BATCHES / max_u64(buckets, 1)) % BATCHES);
            failed |= lens->rows.failed;
        }
    }
    return !failed;
}

bool lenses_build(struct lenses *lenses, const struct code *code)
{
    const struct profile *profile = code->profile;
    *lenses = (struct lenses){.code = code,
                              .stack_clues = calloc(profile->stacks.count, sizeof *lenses->stack_clues),
                              .resting_stack = calloc(profile->threads.count, sizeof *lenses->resting_stack),
                              .is_idle_task = calloc(profile->threads.count, sizeof *lenses->is_idle_task)};
    if (!lenses->stack_clues || !lenses->resting_stack || !lenses->is_idle_task)
        return false;
    for (uint32_t i = 1; i < profile->threads.count; i++)
        lenses->is_idle_task[i] =
            !profile_thread(profile, i)->tid &&
            !strcmp(profile_string(profile, (uint32_t)profile_thread(profile, i)->name), "swapper");
    for (uint32_t i = 0; i < profile->stacks.count; i++)
        lenses->stack_clues[i] = code_clues(code, profile_stack(profile, i));
    choose_events(lenses, profile);
    return find_resting(lenses, profile) && add_samples(lenses, profile);
}

void lenses_free(struct lenses *lenses)
{
    for (enum lens_kind kind = 0; kind < LENS_KINDS; kind++)
        interner_free(&lenses->all[kind].rows);
    free(lenses->stack_clues);
    free(lenses->resting_stack);
    free(lenses->is_idle_task);
}
