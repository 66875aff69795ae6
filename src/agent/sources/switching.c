#include "agent/sources/switching.h"

#include "agent/os/tasks.h"
#include "base/clock.h"
#include "base/util.h"

#include <sys/resource.h>

/* At 15 us a switch, the first is 0.75% of a core and the second 0.75% of a thread's time. Preemptions do not
 * count, so that a busy neighbour cannot take a computing thread's kernel frames away. */
enum {
    MANY_SLEEPS_A_SECOND = 500,
    BRIEF_RUN_US = 2000,
    ENOUGH_SLEEPS = 16,
    /* A timer misses about a tick of a thread's time at its end, which is much of a short life. */
    LEAST_USED_MS = 100,
};

bool switching_in_process(struct switching *last, uint64_t now_ns, size_t threads)
{
    /* The kernel adds up the figure thread by thread. */
    const uint64_t pause_ns = max_u64(150 * NS_PER_MS, threads * NS_PER_MS);
    struct switching before = *last;
    struct rusage usage;
    if (now_ns - before.clock_ns < pause_ns || getrusage(RUSAGE_SELF, &usage))
        return false;
    *last = (struct switching){now_ns, (uint64_t)usage.ru_nvcsw};
    return before.clock_ns &&
           last->sleeps - before.sleeps > (now_ns - before.clock_ns) / (NS_PER_S / MANY_SLEEPS_A_SECOND);
}

bool switching_in_thread(struct switching *last, int tid)
{
    const uint64_t brief_ns = BRIEF_RUN_US * NS_PER_US;
    struct switching before = *last, now = {clock_ns(task_clock(tid)), 0};
    if (now.clock_ns < LEAST_USED_MS * NS_PER_MS || now.clock_ns < before.clock_ns + 2 * brief_ns)
        return false;
    now.sleeps = task_sleeps(tid);
    if (now.sleeps < before.sleeps) /* it has ended */
        return false;
    uint64_t used_ns = now.clock_ns - before.clock_ns, sleeps = now.sleeps - before.sleeps;
    if (sleeps < ENOUGH_SLEEPS && used_ns < ENOUGH_SLEEPS * brief_ns)
        return false;
    *last = now;
    return before.clock_ns && used_ns < sleeps * brief_ns;
}
