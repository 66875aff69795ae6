#include "agent/sources/sleepers.h"

#include "base/clock.h"

#include <stdlib.h>
#include <string.h>

enum {
    WORD = sizeof(uint64_t),
    CONDITION_WORDS = 6,
    MOST_WATCHED_WORDS = 1024
};

static uint64_t checksum(uintptr_t address, uint32_t words)
{
    uint64_t sum = 0;
    for (; words--; address += WORD)
        sum = (sum << 7 | sum >> 57) + peek64(address);
    return sum;
}

/* The thread's CPU clock is the proof: one that has not run has not moved. But that is a system call, so
 * between ever rarer looks at it, memory stands in. */
bool sleeper_unmoved(struct thread *thread, uint64_t tick, uint64_t interval_ns)
{
    struct thread_wall *sleeper = &thread->wall;
    uint64_t sum = checksum(sleeper->watch, sleeper->watch_words);
    if (sum == sleeper->watch_sum && tick < sleeper->confirm_tick)
        return true;
    if (clock_ns(task_clock(thread->sampled.tid)) != sleeper->cpu_ns) {
        sleeper->restless |= sum == sleeper->watch_sum && sleeper->watch_words;
        thread->sampled.ran = true;
        return false;
    }
    /* Others may change the memory too: a collector that moves objects, a thread that shares the condition.
     */
    sleeper->watch_sum = sum;
    if (sleeper->watch_words)
        sleeper->confirm_period =
            (uint32_t)min_u64(2 * (uint64_t)sleeper->confirm_period + 1, NS_PER_S / interval_ns);
    sleeper->confirm_tick = tick + sleeper->confirm_period;
    return true;
}

/* glibc counts the waits and the signals of a condition variable in the words before its futex. */
static bool waits_on_condition(struct site_cache *cache, const struct trace *trace)
{
#ifdef __GLIBC__
    enum {
        NEAR_TOP = 5
    };
    for (uint32_t i = 0; i < trace->count && i < NEAR_TOP && entry_kind(trace->entries[i]) == ENTRY_SITE;
         i++) {
        const struct site *site = cache_record(cache, (uint32_t)entry_subject(trace->entries[i]));
        uintptr_t function = site->kind == SITE_NATIVE ? site_native(site)->function : 0;
        if (function == (uintptr_t)pthread_cond_wait || function == (uintptr_t)pthread_cond_timedwait)
            return true;
    }
#endif
    (void)cache, (void)trace;
    return false;
}

/* The same sp and pc can have other callers, so it is the whole stack, or else something that every wait
 * changes. */
static void choose_watch(const struct wall_source *wall, struct thread_wall *sleeper,
                         const struct task_position *position, const struct trace *trace)
{
    uintptr_t words =
        position->sp && trace->root_sp > position->sp ? (trace->root_sp - position->sp) / WORD : 0;
    sleeper->watch = position->sp;
    sleeper->watch_words = words <= MOST_WATCHED_WORDS && !sleeper->restless ? (uint32_t)words : 0;
    if (position->futex && waits_on_condition(wall->walker.cache, trace)) {
        sleeper->watch = (position->futex / WORD + 1 - CONDITION_WORDS) * WORD;
        sleeper->watch_words = CONDITION_WORDS;
    }
    sleeper->watch_sum = checksum(sleeper->watch, sleeper->watch_words);
}

bool thread_is_contending(const struct layout *layout, uintptr_t java_thread)
{
    if (!java_thread || layout->thread.pending_monitor == ABSENT)
        return false;
    /* On the way back from Object.wait, only the second says so. */
    return peek64(java_thread + layout->thread.pending_monitor) ||
           (layout->thread.os_thread != ABSENT && layout->os_thread.state != ABSENT &&
            peek32(peek64(java_thread + layout->thread.os_thread) + layout->os_thread.state) ==
                layout->os_thread.contending);
}

static bool runs_java(const struct layout *layout, uintptr_t java_thread)
{
    return java_thread && layout->thread.state != ABSENT &&
           peek32(java_thread + layout->thread.state) == layout->thread.in_java;
}

static bool keep(struct thread_wall *sleeper, const uint64_t *entries, uint32_t size, enum walk_stop stop)
{
    sleeper->stack = malloc(size * sizeof *entries + 1);
    if (!sleeper->stack)
        return false;
    memcpy(sleeper->stack, entries, size * sizeof *entries);
    sleeper->stack_size = size;
    sleeper->stop = stop;
    return true;
}

/* A thread that has used next to no time since its handler ran has only gone back to sleep. */
static bool adopt_kept(struct thread_wall *sleeper, uint64_t cpu_ns)
{
    const uint64_t going_back_ns = 100 * NS_PER_US;
    struct kept_stack *kept = sleeper->kept;
    if (!kept || !kept->done)
        return false;
    bool adopted = !kept->stale && cpu_ns - kept->cpu_ns < going_back_ns &&
                   keep(sleeper, kept->entries, kept->size, kept->stop);
    sleeper->kept = NULL;
    free(kept);
    return adopted;
}

enum sleeper_result sleeper_walk(struct wall_source *wall, struct thread *thread, uint64_t tick)
{
    struct thread_wall *sleeper = &thread->wall;
    const struct sampler *sampler = wall->sampler;
    uintptr_t java_thread = thread->sampled.java_thread;
    if (runs_java(wall->walker.layout, java_thread))
        return SLEEPER_AWAKE;
    clockid_t clock = task_clock(thread->sampled.tid);
    uint64_t cpu_before_ns = sleeper->cpu_ns;
    struct task_position position;
    sleeper->cpu_ns = clock_ns(clock);
    enum task_activity activity = task_find(thread->sampled.tid, &position);
    if (activity == TASK_RUNNING ||
        (activity == TASK_UNKNOWN && sleeper->cpu_ns != cpu_before_ns && cpu_before_ns))
        return SLEEPER_AWAKE;

    bool contending = thread_is_contending(wall->walker.layout, java_thread);
    sleeper->state = contending ? STATE_BLOCKED : activity == TASK_IN_IO ? STATE_IO : STATE_WAITING;
    sleeper->confirm_period = 0;
    sleeper->confirm_tick = tick;
    sleeper->watch_words = 0;
    if (adopt_kept(sleeper, sleeper->cpu_ns))
        return SLEEPER_WALKED;

    struct machine machine = {.pc = position.pc, .registers[REG_SP] = position.sp};
    struct walk_request request = {&machine, sampler->agct ? 0 : java_thread, sampler->options.depth,
                                   sampler->options.cstack};
    struct trace trace = {.entries = wall->entries, .capacity = sampler->trace_capacity};
    enum walk_stop stop = sampler->agct ? walk_native_top(&wall->walker, &machine, request.cstack, &trace)
                                        : walk_stack(&wall->walker, &request, &trace);
    choose_watch(wall, sleeper, &position, &trace);
    if (clock_ns(clock) != sleeper->cpu_ns) /* it woke, and what we read may be torn */
        return SLEEPER_AWAKE;
    if (stop >= FIRST_BREAK && (sampler->agct || activity == TASK_UNKNOWN))
        return SLEEPER_HIDDEN;
    return keep(sleeper, trace.entries, trace.count, stop) ? SLEEPER_WALKED : SLEEPER_AWAKE;
}
