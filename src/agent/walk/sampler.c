#include "agent/walk/sampler.h"

#include "agent/os/faults.h"
#include "base/clock.h"

#include "agent/walk/signal_safe.h"

static size_t record_size(uint32_t entries)
{
    return sizeof(struct sample) + entries * sizeof(uint64_t);
}

/* A thread starts at the same lane each time, which keeps that lane in its core's cache. */
static struct lane *take_lane(struct sampler *sampler, int tid, size_t room)
{
    for (uint32_t i = 0; i < sampler->lane_count; i++) {
        struct lane *lane = &sampler->lanes[((uint32_t)tid + i) & (sampler->lane_count - 1)];
        if (!lane_try_take(lane))
            continue;
        if (LANE_BUFFER_SIZE - lane->used >= room)
            return lane;
        lane_release(lane);
    }
    return NULL;
}

/* A walk may fault, and the fault's signal frame must fit below ours. */
static bool can_walk(const ucontext_t *context)
{
    enum {
        ROOM = 16 << 10
    };
    uintptr_t below = (uintptr_t)context - (uintptr_t)context->uc_stack.ss_sp;
    return !faults_blocked(context) && (below >= context->uc_stack.ss_size || below >= ROOM);
}

static enum walk_stop walk(const struct sampler *sampler, struct sampled_thread *thread,
                           const ucontext_t *context, struct shot *shot)
{
    if (!can_walk(context))
        return BREAK_unsafe;
    struct machine machine;
    context_read(context, &machine);
    struct walk_request request = {&machine, thread->java_thread, sampler->options.depth,
                                   sampler->options.cstack};
    if (!sampler->agct)
        return walk_stack(&shot->lane->walker, &request, &shot->trace);
    if (!request.java_thread) /* with no layout, a thread that is older than the session is known only so */
        thread->java_thread = request.java_thread = agct_java_thread(sampler->agct);
    return agct_walk(sampler->agct, &shot->lane->walker, &request, context, shot->lane->frames, &shot->trace);
}

bool shot_take(struct shot *shot, struct sampler *sampler, struct sampled_thread *thread,
               const ucontext_t *context, enum event_kind event, enum thread_state state)
{
    uint64_t begin = monotonic_ns();
    if (begin < thread->rest_until_ns)
        return false;
    struct lane *lane = take_lane(sampler, thread->tid, record_size(sampler->trace_capacity + KERNEL_DEPTH));
    if (!lane)
        return false;
    shot->lane = lane;
    shot->trace = (struct trace){.entries = lane->entries, .capacity = sampler->trace_capacity};
    uint64_t walk_begin = sampler->options.features & FEATURE_STATS ? monotonic_ns() : begin;
    enum walk_stop stop = walk(sampler, thread, context, shot);
    uint64_t end = monotonic_ns();
    /* The identity is read with the lane in hand, so the collector cannot free it before it has seen this
     * record. */
    shot->sample = (struct sample){.time_ns = begin,
                                   .identity = thread->identity,
                                   .tid = thread->tid,
                                   .entry_count = shot->trace.count,
                                   .event = event,
                                   .state = state,
                                   .stop = stop};
    atomic_store_explicit(&thread->ran, true, memory_order_relaxed);

    /* The thread gets at least as long as the walk took, within reason: it may have been preempted in it. */
    thread->rest_until_ns = end + min_u64(end - begin, NS_PER_MS);
    lane->walks++;
    lane->walk_ns += end - walk_begin;
    return true;
}

static void append(struct sampler *sampler, struct lane *lane, const struct sample *sample,
                   const uint64_t *entries, const uint64_t *top, uint32_t top_count)
{
    size_t size = record_size(top_count + sample->entry_count);
    if (LANE_BUFFER_SIZE - lane->used < size) {
        sampler_count(sampler, COUNTER_samples_lost, sample->count);
        return;
    }
    struct sample *record = (struct sample *)(lane->buffer + lane->used);
    uint64_t *to = (uint64_t *)(record + 1);
    *record = *sample;
    record->entry_count += top_count;
    for (uint32_t i = 0; i < top_count; i++)
        *to++ = top[i];
    if (sample->entry_count)
        __builtin_memcpy(to, entries, sample->entry_count * sizeof *to);
    lane->used += (uint32_t)size;
}

void shot_record(const struct shot *shot, struct sampler *sampler, uint32_t count, const uint64_t *kernel,
                 uint32_t kernel_count)
{
    struct sample sample = shot->sample;
    sample.count = count;
    append(sampler, shot->lane, &sample, shot->trace.entries, kernel, kernel_count);
}

void shot_finish(const struct shot *shot)
{
    lane_release(shot->lane);
}

void sampler_record(struct sampler *sampler, const struct sampled_thread *thread, struct sample sample,
                    const uint64_t *entries)
{
    struct lane *lane = take_lane(sampler, thread->tid, record_size(sample.entry_count));
    if (!lane) {
        sampler_count(sampler, COUNTER_samples_lost, sample.count);
        return;
    }
    sample.identity = thread->identity;
    sample.tid = thread->tid;
    append(sampler, lane, &sample, entries, NULL, 0);
    lane_release(lane);
}

void sampler_record_unsampled(struct sampler *sampler, const struct sampled_thread *thread,
                              enum event_kind event, uint32_t count)
{
    uint64_t mark = entry_make(ENTRY_MARK, MARK_UNSAMPLED, 0);
    struct sample sample = {.time_ns = monotonic_ns(),
                            .count = count,
                            .entry_count = 1,
                            .event = event,
                            .state = event == EVENT_CPU ? STATE_DEFAULT : STATE_RUNNING,
                            .stop = WALK_WHOLE};
    if (count)
        sampler_record(sampler, thread, sample, &mark);
}
