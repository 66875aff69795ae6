#include "agent/session/lanes.h"

#include "agent/os/pages.h"

#include <unistd.h>

enum {
    FEWEST_LANES = 8,
    PAGE = 4096
};

/* Two buffers, a trace, and AsyncGetCallTrace's frames. */
static size_t lane_size(const struct sampler *sampler)
{
    return align_up(2 * (size_t)LANE_BUFFER_SIZE +
                        sampler->trace_capacity * (sizeof(uint64_t) + sizeof(struct agct_frame)),
                    PAGE);
}

bool lanes_create(struct sampler *sampler, const struct sampling_options *options,
                  const struct walker *walker, const struct agct *agct)
{
    sampler->options = *options;
    sampler->agct = agct;
    sampler->muted = options_have_windows(options);
    sampler->trace_capacity = options->depth + NATIVE_DEPTH;
    /* A handler that is preempted keeps its lane. */
    for (sampler->lane_count = FEWEST_LANES;
         sampler->lane_count < min_u64(2 * (uint64_t)sysconf(_SC_NPROCESSORS_ONLN), MOST_LANES);)
        sampler->lane_count *= 2;
    sampler->memory = pages_map(sampler->lane_count * lane_size(sampler));
    for (uint32_t i = 0; sampler->memory && i < sampler->lane_count; i++) {
        struct lane *lane = &sampler->lanes[i];
        lane->buffer = sampler->memory + i * lane_size(sampler);
        lane->spare = lane->buffer + LANE_BUFFER_SIZE;
        lane->entries = (uint64_t *)(lane->spare + LANE_BUFFER_SIZE);
        lane->frames = (struct agct_frame *)(lane->entries + sampler->trace_capacity);
        lane->walker = *walker;
    }
    return sampler->memory;
}

void lanes_destroy(struct sampler *sampler)
{
    pages_unmap(sampler->memory, sampler->lane_count * lane_size(sampler));
    sampler->memory = NULL;
}

struct site_cache *site_cache_create(void)
{
    struct site_cache *cache = pages_map_aligned(align_up(sizeof *cache, LARGE_PAGE));
    if (cache) {
        pages_prepare(cache); /* before anything touches it */
        cache->prepared = LARGE_PAGE;
    }
    return cache;
}

void site_cache_destroy(struct site_cache *cache)
{
    pages_unmap(cache, align_up(sizeof *cache, LARGE_PAGE));
}

/* A walk's time goes to misses of the processor's caches, and large pages spare it those of the TLB. */
void site_cache_prepare(struct site_cache *cache)
{
    enum {
        AHEAD = 128 << 10
    };
    size_t wanted = min_u64(offsetof(struct site_cache, arena) + (size_t)cache->units * RECORD_UNIT + AHEAD,
                            sizeof *cache);
    for (size_t prepared = cache->prepared; prepared < wanted; cache->prepared = prepared += LARGE_PAGE)
        pages_prepare((char *)cache + prepared);
}

/* Returns how much of the lane's spare buffer is now samples. */
static uint32_t swap(struct sampler *sampler, struct lane *lane, struct site_cache *cache)
{
    while (!lane_try_take(lane))
        usleep(50);
    uint32_t used = lane->used;
    char *filled = lane->buffer;
    if (used) {
        lane->buffer = lane->spare;
        lane->spare = filled;
    }
    if (cache)
        lane->walker.cache = cache;
    sampler_count(sampler, COUNTER_walks, lane->walks);
    sampler_count(sampler, COUNTER_walk_ns, sampler->options.features & FEATURE_STATS ? lane->walk_ns : 0);
    lane->walks = lane->walk_ns = lane->used = 0;
    lane_release(lane);
    return used;
}

void lanes_drain(struct sampler *sampler, sample_sink sink, void *state, struct site_cache *cache)
{
    for (struct lane *lane = sampler->lanes; lane < sampler->lanes + sampler->lane_count; lane++) {
        uint32_t used = swap(sampler, lane, cache);
        for (const char *at = lane->spare; at < lane->spare + used;) {
            const struct sample *sample = (const struct sample *)at;
            const uint64_t *entries = (const uint64_t *)(sample + 1);
            sink(state, sample, entries);
            at = (const char *)(entries + sample->entry_count + sample->payload_words);
        }
    }
}
