#include "agent/os/faults.h"

#include "agent/arch/context.h"

#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static struct sigaction next_segv, next_bus;
static _Atomic uint64_t recovered;

static void on_fault(int signal, siginfo_t *info, void *context)
{
    bool sent = info->si_code <= 0;
    if (!sent && context_recover_peek(context)) {
        atomic_fetch_add_explicit(&recovered, 1, memory_order_relaxed);
        return;
    }
    const struct sigaction *next = signal == SIGSEGV ? &next_segv : &next_bus;
    if (next->sa_handler == SIG_DFL || next->sa_handler == SIG_IGN) {
        /* The instruction faults again, and meets the old disposition. */
        sigaction(signal, next, NULL);
        if (sent)
            raise(signal);
    } else if (next->sa_flags & SA_SIGINFO) {
        next->sa_sigaction(signal, info, context);
    } else {
        next->sa_handler(signal);
    }
}

/* The next handler must run with the mask and on the stack that it asked for. */
static bool chain(int signal, struct sigaction *next)
{
    if (sigaction(signal, NULL, next))
        return false;
    struct sigaction ours = *next;
    ours.sa_sigaction = on_fault;
    ours.sa_flags = (int)(((unsigned)next->sa_flags | SA_SIGINFO) & ~(unsigned)SA_RESETHAND);
    return !sigaction(signal, &ours, NULL);
}

bool faults_install(void)
{
    static bool segv, bus;
    segv = segv || chain(SIGSEGV, &next_segv);
    bus = bus || chain(SIGBUS, &next_bus);
    return segv && bus;
}

uint64_t faults_recovered(void)
{
    return recovered;
}

bool faults_blocked(const ucontext_t *context)
{
    /* The kernel's mask is the first word; sigismember would be two calls into a cold library. */
    unsigned long mask;
    __builtin_memcpy(&mask, &context->uc_sigmask, sizeof mask);
    return mask & (1UL << (SIGSEGV - 1) | 1UL << (SIGBUS - 1));
}
