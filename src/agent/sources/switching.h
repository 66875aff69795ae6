/* Tells which threads sleep so often that a perf event is too dear for them.
 *
 * The kernel starts and stops a thread's event at each context switch. In a virtual machine that can take
 * 15 us, which is several percent of a server's time. A CPU timer costs nothing there. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The clock and the number of sleeps when a process or thread was last judged. Zero before the first look. */
struct switching {
    uint64_t clock_ns, sleeps;
};

/* Whether the process has slept often enough, since it was last judged, to make its threads worth a look.
 * False at the first call, and when that was too short a time ago. */
bool switching_in_process(struct switching *last, uint64_t now_ns, size_t threads);
/* Whether a thread has run only briefly between its sleeps, since it was last judged. False at the first
 * look, and while there is too little to go by. */
bool switching_in_thread(struct switching *last, int tid);
