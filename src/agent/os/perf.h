/* Linux's perf events, one for each thread. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct perf_event {
    int fd;
    void *ring; /* NULL: there is no event */
};

struct perf_request {
    uint64_t period_ns;
    bool all_user, kernel_frames;
    int signal; /* sent to the thread at each period, with the descriptor in si_fd */
};

/* Opens a disabled cpu-clock event. Leaves errno when it fails. */
bool perf_open(struct perf_event *event, int tid, const struct perf_request *request);
bool perf_enable(const struct perf_event *event);
void perf_close(struct perf_event *event);

/* Signal-safe. */
void perf_set_period(const struct perf_event *event, uint64_t period_ns);

/* Signal-safe, with no system call. Takes the next record and returns how many periods it stands for, or 0 if
 * there is none. `kernel` gets up to `*count` frames, leaf first, and `*count` how many. */
uint32_t perf_take(const struct perf_event *event, uint64_t *kernel, uint32_t *count);
