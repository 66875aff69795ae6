#include "agent/walk/weighted.h"

#include "base/clock.h"
#include "base/hash.h"

#include "agent/walk/signal_safe.h"

bool weighted_begin(struct weighted *batch, struct sampler *sampler)
{
    uint64_t now_ns = monotonic_ns();
    struct sampled_thread nobody = {.tid = (int)(now_ns % INT16_MAX)}; /* which spreads them over the lanes */
    *batch = (struct weighted){.sampler = sampler, .random = now_ns};
    if (!shot_take_empty(&batch->shot, sampler, &nobody, (struct sample){.time_ns = now_ns}))
        return false;
    batch->shot.sample.tid = 0;
    batch->used_before = batch->shot.lane->used;
    return true;
}

void weighted_record(struct weighted *batch, struct virtual_identity identity, enum thread_state state,
                     enum walk_stop stop, double intervals)
{
    struct shot *shot = &batch->shot;
    double rounded = intervals + (double)(uint32_t)hash_mix(hash_mix(batch->random++, 0), 0) * 0x1p-32;
    struct sample sample = {.time_ns = shot->sample.time_ns,
                            .count = rounded < INT32_MAX ? (uint32_t)rounded : INT32_MAX,
                            .entry_count = (uint16_t)shot->trace.count,
                            .event = EVENT_WALL,
                            .state = state,
                            .stop = stop,
                            .weighted = true};
    shot->sample.virtual_thread = identity;
    if (sample.count)
        shot_record_as(shot, batch->sampler, sample, shot->trace.entries, NULL, 0);
    shot->trace.count = 0;
}

void weighted_end(struct weighted *batch, bool keep)
{
    if (!keep)
        batch->shot.lane->used = batch->used_before;
    shot_finish(&batch->shot);
}
