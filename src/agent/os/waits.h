/* Linux ends a wait that has a timeout with EINTR when a handler runs, whatever SA_RESTART says. A sampling
 * signal must not be seen that way. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <ucontext.h>

/* For the end of a handler of one of the signals in `ours`; may change errno, and may last as long as the
 * wait. `to_sleeper` says that the signal was sent to a thread known to be asleep. Any other meets a wait
 * only as it begins or as it expires. */
void waits_resume(ucontext_t *context, bool to_sleeper, uint64_t ours);

/* Whether waits_resume will go on with the wait by restart_syscall, and not by the same call. */
bool waits_restarts(const ucontext_t *context);

/* A set of signals is a word, as the kernel has it. */
static inline uint64_t signal_bit(int number)
{
    return 1ULL << (number - 1);
}
