#include "agent/os/seccomp.h"

#include "agent/os/pages.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STACK_SIZE = 64 << 10
};

static bool kills;

/* With no attributes the call opens nothing. */
static int try_call(void *survived)
{
    syscall(SYS_perf_event_open, NULL, 0, -1, -1, 0);
    *(volatile bool *)survived = true;
    return 0;
}

/* A child makes the call. It shares our memory, since copying a heap's page tables would stall the
 * application, and sends no SIGCHLD. Its death must dump no core: that would be the whole heap, and before
 * Linux 5.16 the end of every process that shares it. */
static void ask(void)
{
    int dumpable = prctl(PR_GET_DUMPABLE);
    char *stack = prctl(PR_GET_SECCOMP) > 0 && dumpable <= 1 ? pages_map(STACK_SIZE) : NULL;
    if (!stack)
        return;
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool survived = false;
    if (!prctl(PR_SET_DUMPABLE, 0)) {
        int child = clone(try_call, stack + STACK_SIZE, CLONE_VM | CLONE_VFORK | CLONE_FILES, &survived);
        if (child > 0)
            waitpid(child, NULL, __WALL);
        kills = child > 0 && !survived;
        prctl(PR_SET_DUMPABLE, dumpable);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pages_unmap(stack, STACK_SIZE);
}

bool seccomp_kills_perf(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, ask);
    return kills;
}
