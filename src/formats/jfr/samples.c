/* From a chunk's events to the profile's samples, counters and notices. */
#include "formats/jfr/chunk.h"

#include <string.h>

uint64_t jfr_ticks_to_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
    uint64_t rate = chunk->header.ticks_per_second;
    return rate == NS_PER_S ? ticks : (uint64_t)((unsigned __int128)ticks * NS_PER_S / rate);
}

static uint64_t time_of(struct jfr_chunk *chunk, uint64_t ticks)
{
    uint64_t since = ticks - chunk->header.start_ticks, start_ns = chunk->header.start_ns;
    if ((int64_t)since < 0) /* taken just before a rotation */
        return start_ns - min_u64(start_ns, jfr_ticks_to_ns(chunk, -since));
    chunk->latest_ticks = max_u64(chunk->latest_ticks, since);
    return start_ns + jfr_ticks_to_ns(chunk, since);
}

static enum thread_state state_in(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    return jfr_resolve_state(&chunk->constants, jfr_value(type, slots, SLOT_STATE));
}

static void add_sample(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots,
                       enum event_kind event, struct profile_weight weight)
{
    if (!weight.count || (!chunk->announced[event] && !jfr_announce(chunk, event)))
        return;
    weight.value = weight.count * chunk->how[event].interval;
    struct profile_sample sample = {.event = event, .weight = weight};
    sample.time_ns = time_of(chunk, slots[SLOT_TIME]);
    sample.stack = jfr_resolve_stack(&chunk->constants, jfr_value(type, slots, SLOT_STACK));
    sample.thread = jfr_resolve_thread(&chunk->constants, jfr_value(type, slots, SLOT_THREAD));
    sample.state = event == EVENT_CPU ? STATE_DEFAULT : state_in(chunk, type, slots);
    uint64_t span_ns = (int64_t)slots[SLOT_SPAN] > 0 ? jfr_ticks_to_ns(chunk, slots[SLOT_SPAN]) : 0;
    profile_add_sample(chunk->profile, &sample, span_ns);
    chunk->sample_events++;
}

static void take_execution_sample(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    bool wall = chunk->states_mean_wall && state_in(chunk, type, slots) != STATE_DEFAULT;
    /* A timer's overrun repeats the event. */
    bool repeat = chunk->recorder == RECORDER_KILN && chunk->last_execution.ticks == slots[SLOT_TIME] &&
                  chunk->last_execution.thread == slots[SLOT_THREAD];
    chunk->last_execution.ticks = slots[SLOT_TIME];
    chunk->last_execution.thread = slots[SLOT_THREAD];
    add_sample(chunk, type, slots, wall ? EVENT_WALL : chunk->execution_event,
               (struct profile_weight){.count = 1, .observations = !repeat});
}

static void take_wall_sample(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    uint32_t count = type->slots[SLOT_SAMPLES] ? (uint32_t)slots[SLOT_SAMPLES] : 1;
    add_sample(chunk, type, slots, EVENT_WALL, (struct profile_weight){.count = count, .observations = 1});
}

static void take_summary(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    const struct jfr_type *summed = jfr_type_of(&chunk->constants.metadata, slots[SLOT_EVENT_TYPE]);
    if (!summed || (summed->shape != SHAPE_EXECUTION_SAMPLE && summed->shape != SHAPE_WALL_SAMPLE))
        return;
    enum event_kind event = summed->shape == SHAPE_WALL_SAMPLE ? EVENT_WALL : EVENT_CPU;
    uint32_t count = (uint32_t)slots[SLOT_SAMPLES];
    add_sample(
        chunk, type, slots, event,
        (struct profile_weight){.count = count, .observations = min_u64(count, slots[SLOT_OBSERVATIONS])});
    chunk->profile->facts.events[event].coarsened += count;
}

static void take_counter(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    uint32_t name = jfr_resolve_string(&chunk->constants, jfr_value(type, slots, SLOT_COUNTER));
    for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
        if (!strcmp(profile_string(chunk->profile, name), counter_names[counter]))
            chunk->profile->facts.counters[counter] += slots[SLOT_GROWTH];
}

static void take_notice(struct jfr_chunk *chunk, const struct jfr_type *type, const uint64_t *slots)
{
    profile_add_notice(chunk->profile,
                       jfr_resolve_string(&chunk->constants, jfr_value(type, slots, SLOT_TEXT)));
}

jfr_handler *const jfr_sample_handlers[SHAPE_COUNT] = {
    [SHAPE_EXECUTION_SAMPLE] = take_execution_sample,
    [SHAPE_WALL_SAMPLE] = take_wall_sample,
    [SHAPE_SUMMARY] = take_summary,
    [SHAPE_COUNTER] = take_counter,
    [SHAPE_NOTICE] = take_notice,
};
