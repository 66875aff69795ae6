#include "agent/os/signals.h"

#include "agent/os/gate.h"
#include "agent/os/waits.h"
#include "base/util.h"

#include <errno.h>
#include <stdatomic.h>

/* Real-time signals would pile up in a thread that blocks them. Of the others, the first three are ones that
 * neither the JVM, its Flight Recorder nor other profilers take, so that those can start beside us at any
 * time. The first is ignored by default: a signal that is pending at an exec outlives our handler. */
static const int candidates[] = {SIGURG, SIGSTKFLT, SIGPWR, SIGVTALRM, SIGPROF};

enum {
    STANDARD_SIGNALS = 32,
    /* The low half of a signal's value: the index, SIGNAL_TO_SLEEPER, and above them the session. */
    SESSION_SHIFT = 21,
};

static struct slot {
    struct gate gate;
    signal_handler handler;
    struct sigaction before;
} slots[STANDARD_SIGNALS];

static _Atomic uint64_t handled; /* the signals that we have ever taken */
static _Atomic uint32_t session;

static uint32_t our_mark(void)
{
    return (uint32_t)((uintptr_t)slots >> 6) | 1; /* differs between copies of this library */
}

static bool is_handler(const struct sigaction *action)
{
    return action->sa_handler != SIG_DFL && action->sa_handler != SIG_IGN;
}

static bool has_our_value(const siginfo_t *info)
{
    return (info->si_code == SI_TIMER || info->si_code == SI_QUEUE) &&
           (uintptr_t)info->si_value.sival_ptr >> 32 == our_mark();
}

static void forward(const struct sigaction *before, int number, siginfo_t *info, void *context)
{
    /* The handler before ours may have been put ahead of it again, and forward in turn. */
    if (info->si_errno == (int)our_mark())
        return;
    if (!info->si_errno)
        info->si_errno = (int)our_mark();
    if (before->sa_flags & SA_SIGINFO)
        before->sa_sigaction(number, info, context);
    else
        before->sa_handler(number);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    struct slot *slot = &slots[number];
    int saved_errno = errno;
    void *state = gate_enter(&slot->gate);
    bool ours = state && slot->handler(state, info, context);
    if (state)
        gate_leave(&slot->gate);
    ours = ours || has_our_value(info) || !is_handler(&slot->before); /* one may outlast its session */
    if (ours)
        waits_resume(context, has_our_value(info) && info->si_value.sival_int & SIGNAL_TO_SLEEPER, handled);
    errno = saved_errno;
    if (!ours)
        forward(&slot->before, number, info, context);
}

bool signal_was_taken(int number)
{
    struct sigaction now;
    return !sigaction(number, NULL, &now) && now.sa_sigaction != on_signal;
}

static bool is_free(int number)
{
    struct sigaction now;
    return !slots[number].gate.state && !sigaction(number, NULL, &now) &&
           (now.sa_sigaction == on_signal || !is_handler(&now));
}

static int choose(void)
{
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (is_free(candidates[i]))
            return candidates[i];
    for (size_t i = 0; i < COUNT_OF(candidates); i++)
        if (!slots[candidates[i]].gate.state)
            return candidates[i];
    return 0;
}

uint64_t signals_open(void)
{
    uint64_t open = 0;
    for (int number = 1; number < STANDARD_SIGNALS; number++)
        if (slots[number].gate.state)
            open |= signal_bit(number);
    return open;
}

struct sigaction *signal_behind(int number)
{
    bool may_be_ours = number > 0 && number < STANDARD_SIGNALS && handled & signal_bit(number);
    return may_be_ours && !signal_was_taken(number) ? &slots[number].before : NULL;
}

void signals_fill_asynchronous(sigset_t *set)
{
    const int synchronous[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS};
    sigfillset(set);
    for (size_t i = 0; i < COUNT_OF(synchronous); i++)
        sigdelset(set, synchronous[i]);
}

int signal_open(int wanted, signal_handler handler, void *state, struct error *error)
{
    int number = wanted ? wanted : choose();
    struct slot *slot = &slots[number];
    if (slot->gate.state) {
        error_set(error, "signal %d samples another event already; give --signal another", number);
        return 0;
    }
    /* SA_ONSTACK is for threads whose own stacks are tiny, as Go's are. */
    struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART | SA_ONSTACK};
    signals_fill_asynchronous(&ours.sa_mask);
    if (!number || (signal_was_taken(number) &&
                    (sigaction(number, NULL, &slot->before) || sigaction(number, &ours, NULL)))) {
        error_errno(error, "cannot handle signal %d", number);
        return 0;
    }
    session += !signals_open();
    handled |= signal_bit(number);
    slot->handler = handler;
    gate_open(&slot->gate, state);
    return number;
}

void signal_close(int number)
{
    gate_close(&slots[number].gate);
}

union sigval signal_value(uint32_t index)
{
    return (union sigval){
        .sival_ptr = (void *)((uintptr_t)our_mark() << 32 | (uint32_t)(session << SESSION_SHIFT) | index)};
}

bool signal_index(const siginfo_t *info, uint32_t *index)
{
    uint32_t value = (uint32_t)info->si_value.sival_int;
    bool is_stale = (value ^ session << SESSION_SHIFT) >> SESSION_SHIFT;
    *index = is_stale ? UINT32_MAX : value % SIGNAL_TO_SLEEPER;
    return has_our_value(info);
}
