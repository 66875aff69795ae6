/* CPU samples, by a perf event or a timer for each thread, or by the process's one timer; or in their place,
 * samples of a perf event that is no clock. */
#pragma once

#include "agent/sources/counter.h"
#include "agent/sources/marks.h"
#include "base/error.h"

/* Zero is a source that is off; its functions then do nothing. */
struct cpu_source {
    struct sampler *sampler;
    struct threads *threads;
    enum cpu_engine engine; /* the one in use; never CPU_BEST */
    struct error reason;    /* why that one */
    bool fell_back;
    int signal;
    struct marks marks;

    bool kernel_frames;
    uint32_t *slot_of_fd; /* an index plus one */
    uint32_t fd_limit;
    atomic_uint events;
    uint64_t random;
    struct switching switching;

    uint64_t process_origin_ns;
    _Atomic uint64_t process_counted; /* by the process's timer, or for the threads that have been removed */

    struct thread *_Atomic rehearsal;
    struct perf_counter counter;
};

/* Chooses the engine. Threads are sampled as they are added. */
bool cpu_start(struct cpu_source *cpu, const struct source_host *host, struct error *error);
/* Once no thread can be added. Returns when no handler is left in it. */
void cpu_stop(struct cpu_source *cpu);

/* Of a new thread, all the time that it has used counts. */
void cpu_add_thread(struct cpu_source *cpu, struct thread *thread, bool is_new);
/* Records what the thread's CPU clock shows and its samples do not, while that clock can still be read. */
void cpu_settle_thread(struct cpu_source *cpu, struct thread *thread);
void cpu_remove_thread(struct cpu_source *cpu, struct thread *thread);
/* For the collector. Under -e cpu, gives a timer to each thread whose perf event costs too much. */
void cpu_spare_switchers(struct cpu_source *cpu, uint64_t now_ns);

/* As jdk.ActiveSetting names it. */
const char *cpu_engine_name(enum cpu_engine engine);
/* Whether this process may open such an event; if not, why, and the cure. */
bool cpu_perf_allowed(bool all_user, struct error *error);
