#include "agent/os/waits.h"

#include "agent/arch/context.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

enum remedy {
    LEAVE,
    REPEAT,    /* the same call with the same arguments, after the handler */
    CONTINUE,  /* in the handler: the kernel keeps the deadline for restart_syscall only until that returns */
    RECONNECT, /* in the handler, since a second connect has another word for a timeout */
};

/* Without one the kernel restarts the call, unless the EINTR is for a handler of the application's. */
static bool has_timeout(uintptr_t fd, int option)
{
    struct timeval timeout;
    socklen_t size = sizeof timeout;
    return !getsockopt((int)fd, SOL_SOCKET, option, &timeout, &size) && timerisset(&timeout);
}

/* These tell nothing of how long they have waited. */
static enum remedy socket_remedy(const struct system_call *call)
{
    switch (call->number) {
    case SYS_accept:
    case SYS_accept4:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
        return has_timeout(call->arguments[0], SO_RCVTIMEO) ? REPEAT : LEAVE;
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
        return has_timeout(call->arguments[0], SO_SNDTIMEO) ? REPEAT : LEAVE;
    case SYS_connect:
        return has_timeout(call->arguments[0], SO_SNDTIMEO) ? RECONNECT : LEAVE;
    default:
        return LEAVE;
    }
}

/* A call that swaps the signal mask is left alone, since its caller counts on seeing its own signals. */
static enum remedy remedy_for(const struct system_call *call, bool to_sleeper)
{
    const uintptr_t *arguments = call->arguments;
    switch (call->number) {
#ifdef SYS_select    /* newer processors have only the forms that take a mask */
    case SYS_select: /* it counts its timeout down in place */
        return REPEAT;
    case SYS_poll: /* it reports EINTR at its expiry too */
        return (int)arguments[2] > 0 ? CONTINUE : REPEAT;
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
        if (call->number == SYS_epoll_pwait && arguments[4])
            return LEAVE;
        return to_sleeper && (int)arguments[3] > 0 ? LEAVE : REPEAT;
    case SYS_pselect6: /* these two count their timeout down in place */
        return !arguments[5] || !peek64(arguments[5]) ? REPEAT : LEAVE;
    case SYS_ppoll:
        return !arguments[3] ? REPEAT : LEAVE;
    case SYS_nanosleep:
        return to_sleeper ? CONTINUE : REPEAT;
    case SYS_clock_nanosleep:
        return to_sleeper && !(arguments[1] & TIMER_ABSTIME) ? CONTINUE : REPEAT;
    case SYS_futex: /* with a deadline, as in sem_timedwait */
        return ((int)arguments[1] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET && arguments[3] ? REPEAT : LEAVE;
    default:
        return to_sleeper ? LEAVE : socket_remedy(call);
    }
}

bool waits_restarts(const ucontext_t *context)
{
    struct system_call call;
    return context_interrupted_call(context, &call) && remedy_for(&call, false) == CONTINUE;
}

void waits_resume(ucontext_t *context, bool to_sleeper, uint64_t ours)
{
    struct system_call call;
    enum remedy remedy = context_interrupted_call(context, &call) ? remedy_for(&call, to_sleeper) : LEAVE;
    if (remedy == LEAVE)
        return;
    uint64_t mask, pending;
    memcpy(&mask, &context->uc_sigmask, sizeof mask);
    mask |= ours; /* or handlers could nest without end */
    /* A signal of the application's has come too, and is owed its EINTR. */
    if (syscall(SYS_rt_sigpending, &pending, sizeof pending) || pending & ~mask)
        return;
    if (remedy == REPEAT) {
        context_repeat_call(context, &call);
        return;
    }
    syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask);
    long result = remedy == CONTINUE
                      ? syscall(SYS_restart_syscall)
                      : syscall(SYS_connect, call.arguments[0], call.arguments[1], call.arguments[2]);
    context_finish_call(context, result >= 0 ? result : errno == EALREADY ? -EINPROGRESS : -errno);
}
