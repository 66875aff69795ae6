#include "agent/sources/cpu.h"

#include "agent/native/symbols.h"
#include "agent/os/pages.h"
#include "agent/os/signals.h"
#include "agent/os/tasks.h"
#include "agent/os/timers.h"
#include "base/clock.h"
#include "base/hash.h"

#include <errno.h>
#include <string.h>
#include <sys/resource.h>

enum {
    MOST_FDS = 1 << 20
};

static uint64_t interval_of(const struct cpu_source *cpu)
{
    return cpu->sampler->options.cpu_interval_ns;
}

/* What a handler could not take now goes with the thread's next sample. */
static void put_off(struct cpu_source *cpu, struct thread *thread, uint32_t count)
{
    thread->cpu.owed += count;
    sampler_count(cpu->sampler, COUNTER_samples_deferred, count);
}

static void record(struct cpu_source *cpu, struct thread *thread, const struct shot *shot, uint32_t count,
                   const uint64_t *kernel, uint32_t kernel_count)
{
    count += thread->cpu.owed;
    thread->cpu.owed = 0;
    uint32_t settled = (uint32_t)min_u64(count, thread->cpu.settled);
    if (settled)
        thread->cpu.settled -= settled;
    if (!(count -= settled))
        return;
    atomic_fetch_add_explicit(&thread->cpu.counted, count, memory_order_relaxed);
    shot_record(shot, cpu->sampler, count, kernel, kernel_count);
}

/* Signals at the short period go on until one is handled, which a long system call puts off. Returns how many
 * intervals they stand for. This makes a system call, once in the thread's life. */
static uint32_t end_first_period(struct cpu_source *cpu, struct thread *thread, uint64_t periods)
{
    uint64_t period_ns = thread->cpu.first_period_ns;
    thread->cpu.first_period_ns = 0;
    perf_set_period(&thread->cpu.event, interval_of(cpu));
    for (uint32_t none = 0, more; (more = perf_take(&thread->cpu.event, NULL, &none));)
        periods += more;
    return 1 + (uint32_t)((periods - 1) * period_ns / interval_of(cpu));
}

/* There is a record for each period, and several after a long system call. */
static void on_event(struct cpu_source *cpu, struct thread *thread, const ucontext_t *context)
{
    uint64_t kernel[KERNEL_DEPTH];
    uint32_t depth = KERNEL_DEPTH, periods = perf_take(&thread->cpu.event, kernel, &depth);
    if (!periods)
        return;
    if (thread->cpu.first_period_ns)
        periods = end_first_period(cpu, thread, periods);
    struct shot shot;
    bool taken = shot_take(&shot, cpu->sampler, &thread->sampled, context, EVENT_CPU, STATE_DEFAULT);
    for (; periods; depth = KERNEL_DEPTH, periods = perf_take(&thread->cpu.event, kernel, &depth)) {
        if (taken)
            record(cpu, thread, &shot, periods, kernel, depth);
        else
            put_off(cpu, thread, periods);
    }
    if (taken)
        shot_finish(&shot);
}

static void on_timer(struct cpu_source *cpu, struct thread *thread, const ucontext_t *context, uint32_t count)
{
    struct shot shot;
    if (!shot_take(&shot, cpu->sampler, &thread->sampled, context, EVENT_CPU, STATE_DEFAULT)) {
        put_off(cpu, thread, count);
        return;
    }
    record(cpu, thread, &shot, count, NULL, 0);
    shot_finish(&shot);
}

/* A thread that blocks the signal may take it in a later session, where the descriptor is another thread's.
 */
static bool is_caller(struct thread *thread)
{
    uintptr_t self = (uintptr_t)pthread_self();
    if (thread->cpu.self != self && thread->sampled.tid == task_self())
        thread->cpu.self = self;
    return thread->cpu.self == self;
}

static bool on_thread_signal(void *state, const siginfo_t *info, const ucontext_t *context)
{
    struct cpu_source *cpu = state;
    struct thread *thread;
    uint32_t index;
    if (signal_index(info, &index)) {
        if (info->si_code == SI_TIMER && (thread = threads_at(cpu->threads, index)) && thread->cpu.has_timer)
            on_timer(cpu, thread, context, 1 + (uint32_t)info->si_overrun);
        return true;
    }
    if (info->si_code != POLL_IN || (uint32_t)info->si_fd >= cpu->fd_limit ||
        !(index = cpu->slot_of_fd[info->si_fd]))
        return false;
    if (is_caller(&cpu->threads->all[index - 1]))
        on_event(cpu, &cpu->threads->all[index - 1], context);
    return true;
}

/* This timer names no thread and reports no overrun, so its handler has to ask the kernel for both. */
static bool on_process_signal(void *state, const siginfo_t *info, const ucontext_t *context)
{
    struct cpu_source *cpu = state;
    if (info->si_code != SI_KERNEL)
        return false;
    uint64_t due = (clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu->process_origin_ns) / interval_of(cpu);
    uint64_t counted = cpu->process_counted;
    if (due <= counted || !atomic_compare_exchange_strong(&cpu->process_counted, &counted, due))
        return true;
    struct thread stranger = {.sampled.tid = task_self()};
    struct thread *thread = threads_find(cpu->threads, stranger.sampled.tid);
    on_timer(cpu, thread ? thread : &stranger, context, (uint32_t)(due - counted));
    if (stranger.cpu.owed)
        sampler_count(cpu->sampler, COUNTER_samples_lost, stranger.cpu.owed);
    return true;
}

/* The application keeps most of its descriptors: we take at most a quarter, and none once half are in use. */
static bool start_event(struct cpu_source *cpu, struct thread *thread, uint64_t first_ns)
{
    struct perf_event *event = &thread->cpu.event;
    struct perf_request request = {max_u64(first_ns, OPTIONS_INTERVAL_MIN_NS), cpu->sampler->options.all_user,
                                   cpu->kernel_frames, cpu->signal};
    if (cpu->events >= cpu->fd_limit / 2 || !perf_open(event, thread->sampled.tid, &request))
        return false;
    if ((uint32_t)event->fd < cpu->fd_limit) {
        thread->cpu.first_period_ns = request.period_ns;
        cpu->slot_of_fd[event->fd] = thread->index + 1;
        if (perf_enable(event)) {
            cpu->events++;
            return true;
        }
        cpu->slot_of_fd[event->fd] = 0;
    }
    perf_close(event);
    return false;
}

/* Each thread starts at a random phase, so that one which lives for a tenth of the interval has a tenth of a
 * chance. */
void cpu_add_thread(struct cpu_source *cpu, struct thread *thread, bool is_new)
{
    if (cpu->engine != CPU_PERF && cpu->engine != CPU_CTIMER)
        return;
    int tid = thread->sampled.tid;
    uint64_t interval = interval_of(cpu), used = clock_ns(task_clock(tid));
    cpu->random = hash_mix(cpu->random, used);
    uint64_t position = cpu->random % interval + (is_new && !cpu->sampler->options.all_user ? used : 0);
    thread->cpu.shift_ns = (int64_t)(position - used);
    thread->cpu.counted = position / interval;
    sampler_record_unsampled(cpu->sampler, &thread->sampled, EVENT_CPU, (uint32_t)(position / interval));

    uint64_t first_ns = interval - position % interval;
    if (cpu->engine == CPU_PERF && start_event(cpu, thread, first_ns))
        return;
    /* A timer would count the kernel's time too. */
    thread->cpu.has_timer = !cpu->sampler->options.all_user;
    if (thread->cpu.has_timer && !thread_timer_start(&thread->cpu.timer, tid, cpu->signal,
                                                     signal_value(thread->index), first_ns, interval))
        thread->cpu.has_timer = false;
    if (!thread->cpu.has_timer && clock_ns(task_clock(tid)))
        sampler_count(cpu->sampler, COUNTER_threads_unsampled, 1);
    else if (thread->cpu.has_timer && cpu->engine == CPU_PERF)
        sampler_count(cpu->sampler, COUNTER_threads_on_timer, 1);
}

void cpu_settle_thread(struct cpu_source *cpu, struct thread *thread)
{
    if ((cpu->engine != CPU_PERF && cpu->engine != CPU_CTIMER) || cpu->sampler->options.all_user)
        return;
    uint64_t used = clock_ns(task_clock(thread->sampled.tid)), counted = thread->cpu.counted;
    uint64_t due = used ? (used + (uint64_t)thread->cpu.shift_ns) / interval_of(cpu) : 0;
    /* A timer misses what came after the last tick. An event misses nothing, unless the thread blocks its
     * signal or the kernel throttles it; but it keeps time a little differently from the scheduler. */
    uint64_t slack = thread->cpu.event.ring ? 2 + due / 32 : 0;
    if (due > counted + slack) {
        thread->cpu.counted += due - counted;
        if (thread->cpu.has_timer)
            thread->cpu.settled += (uint32_t)(due - counted);
        sampler_record_unsampled(cpu->sampler, &thread->sampled, EVENT_CPU, (uint32_t)(due - counted));
    }
}

void cpu_remove_thread(struct cpu_source *cpu, struct thread *thread)
{
    if (thread->cpu.event.ring) {
        cpu->slot_of_fd[thread->cpu.event.fd] = 0;
        perf_close(&thread->cpu.event);
        cpu->events--;
    }
    if (thread->cpu.has_timer)
        thread_timer_stop(thread->cpu.timer);
    thread->cpu.has_timer = false;
    if (cpu->engine != CPU_ITIMER)
        cpu->process_counted += atomic_exchange(&thread->cpu.counted, 0);
}

/* What is left of the process's time once every thread's is counted: native threads that came and went
 * between two looks at the list, and the last moments of those that ended. */
static void settle_process(struct cpu_source *cpu, uint64_t used_ns)
{
    const uint64_t starting_ns = 20 * NS_PER_MS; /* in which threads were being added */
    uint64_t due = used_ns / interval_of(cpu), counted = cpu->process_counted;
    if (cpu->engine == CPU_ITIMER || cpu->sampler->options.all_user ||
        due <= counted + 4 + due / 32 + starting_ns / interval_of(cpu))
        return;
    struct sampled_thread others = {.identity = threads_label(cpu->threads, "threads starting or ended")};
    sampler_record_unsampled(cpu->sampler, &others, EVENT_CPU, (uint32_t)(due - counted));
}

bool cpu_perf_allowed(bool all_user, struct error *error)
{
    struct perf_event event;
    if (perf_open(&event, task_self(), &(struct perf_request){.period_ns = NS_PER_S, .all_user = all_user})) {
        perf_close(&event);
        return true;
    }
    const char *cure = "this kernel or sandbox has none";
    if (errno == EACCES)
        cure = all_user ? "they need kernel.perf_event_paranoid=2"
                        : "they need kernel.perf_event_paranoid=1, or -e cpu-clock --all-user";
    else if (errno == EPERM)
        cure = "a seccomp filter must allow perf_event_open";
    else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM)
        cure = errno == ENOMEM ? "raise ulimit -l" : "raise ulimit -n";
    return error_set(error, "perf events are not available (%s; %s)", strerror(errno), cure);
}

static bool choose_engine(struct cpu_source *cpu, struct error *error)
{
    const struct sampling_options *options = &cpu->sampler->options;
    cpu->engine = options->cpu == CPU_BEST ? CPU_PERF : options->cpu;
    error_set(&cpu->reason,
              options->cpu == CPU_BEST ? "the most exact engine, and allowed here" : "as asked");
    if (cpu->engine != CPU_PERF || cpu_perf_allowed(options->all_user, &cpu->reason))
        return true;
    if (options->cpu == CPU_PERF || options->all_user)
        return error_set(error, "%s; -e ctimer works without them", cpu->reason.text);
    cpu->engine = CPU_CTIMER;
    cpu->fell_back = true;
    return true;
}

static bool prepare_events(struct cpu_source *cpu, struct error *error)
{
    const struct sampling_options *options = &cpu->sampler->options;
    struct rlimit limit;
    uint32_t half = (uint32_t)min_u64(getrlimit(RLIMIT_NOFILE, &limit) ? 0 : limit.rlim_cur / 2, MOST_FDS);
    cpu->kernel_frames = !options->all_user && options->cstack != CSTACK_NO && symbols_kernel_visible();
    if (!cpu->kernel_frames && !options->all_user && options->cstack != CSTACK_NO)
        error_set(&cpu->reason, "%s; kernel frames need kernel.kptr_restrict=0", cpu->reason.text);
    cpu->slot_of_fd = pages_map(MOST_FDS * sizeof *cpu->slot_of_fd);
    cpu->fd_limit = cpu->slot_of_fd ? half : 0;
    return cpu->slot_of_fd || error_errno(error, "cannot map memory");
}

bool cpu_start(struct cpu_source *cpu, struct sampler *sampler, struct threads *threads, struct error *error)
{
    *cpu = (struct cpu_source){.sampler = sampler, .threads = threads, .random = monotonic_ns()};
    if (sampler->options.cpu == CPU_OFF)
        return true;
    if (!choose_engine(cpu, error) || (cpu->engine == CPU_PERF && !prepare_events(cpu, error)))
        return false;
    cpu->process_origin_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    if (cpu->engine != CPU_ITIMER)
        return (cpu->signal = signal_open(0, on_thread_signal, cpu, error));

    int signal = signal_open(SIGPROF, on_process_signal, cpu, error);
    if (signal && !process_timer_start(interval_of(cpu))) {
        error_errno(error, "use -e ctimer, since the process's one profiling timer cannot be had");
        signal_close(signal);
        return false;
    }
    return (cpu->signal = signal);
}

void cpu_stop(struct cpu_source *cpu)
{
    if (cpu->signal) {
        if (cpu->engine == CPU_ITIMER)
            process_timer_stop();
        /* Before the gate closes, or the time that closing takes would be owed too. */
        uint64_t used_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - cpu->process_origin_ns;
        for (uint32_t i = 0; i < cpu->threads->slots_used; i++)
            if (threads_at(cpu->threads, i))
                cpu_settle_thread(cpu, &cpu->threads->all[i]);
        signal_close(cpu->signal);
        for (uint32_t i = 0; i < cpu->threads->slots_used; i++)
            cpu_remove_thread(cpu, &cpu->threads->all[i]);
        settle_process(cpu, used_ns);
    }
    pages_unmap(cpu->slot_of_fd, MOST_FDS * sizeof *cpu->slot_of_fd);
    cpu->slot_of_fd = NULL;
    cpu->signal = 0;
}

const char *cpu_engine_name(enum cpu_engine engine)
{
    return engine == CPU_PERF ? "perf_events" : engine == CPU_CTIMER ? "ctimer" : "itimer";
}
