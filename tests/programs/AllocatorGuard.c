/* For LD_PRELOAD: aborts when a handler of a sampling signal enters the allocator. */
// cflags: -ldl
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t nmemb, size_t size);
void *__libc_realloc(void *ptr, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *ptr);

static __thread int handlers __attribute__((tls_model("initial-exec")));
static void (*guarded[NSIG])(int, siginfo_t *, void *);
static atomic_long signals;

static void check(void)
{
    static const char message[] = "a signal handler entered the allocator\n";
    if (handlers && write(STDERR_FILENO, message, sizeof message - 1))
        abort();
}

void *malloc(size_t size)
{
    return check(), __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
    return check(), __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
    return check(), __libc_realloc(ptr, size);
}

void *memalign(size_t alignment, size_t size)
{
    return check(), __libc_memalign(alignment, size);
}

void free(void *ptr)
{
    check(), __libc_free(ptr);
}

static void guard(int number, siginfo_t *info, void *context)
{
    signals++;
    handlers++;
    guarded[number](number, info, context);
    handlers--;
}

int sigaction(int sig, const struct sigaction *act, struct sigaction *oact)
{
    int (*next)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
    void (*hidden)(int, siginfo_t *, void *) = guarded[sig];
    struct sigaction wrapped;
    if (act && act->sa_flags & SA_SIGINFO &&
        (sig == SIGURG || sig == SIGSTKFLT || sig == SIGPWR || sig == SIGVTALRM || sig == SIGPROF)) {
        guarded[sig] = act->sa_sigaction;
        wrapped = *act;
        wrapped.sa_sigaction = guard;
        act = &wrapped;
    }
    int result = next(sig, act, oact);
    if (!result && oact && oact->sa_sigaction == guard)
        oact->sa_sigaction = hidden;
    return result;
}

__attribute__((destructor)) static void report(void)
{
    if (signals)
        fprintf(stderr, "guarded %ld signals\n", signals);
}
