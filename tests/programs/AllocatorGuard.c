/* For LD_PRELOAD: aborts when a handler of a sampling signal enters the allocator. */
// cflags: -ldl
#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *memory);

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

void *calloc(size_t count, size_t size)
{
    return check(), __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return check(), __libc_realloc(memory, size);
}

void *memalign(size_t alignment, size_t size)
{
    return check(), __libc_memalign(alignment, size);
}

void free(void *memory)
{
    check(), __libc_free(memory);
}

static void guard(int number, siginfo_t *info, void *context)
{
    signals++;
    handlers++;
    guarded[number](number, info, context);
    handlers--;
}

int sigaction(int number, const struct sigaction *action, struct sigaction *before)
{
    int (*next)(int, const struct sigaction *, struct sigaction *) = dlsym(RTLD_NEXT, "sigaction");
    void (*hidden)(int, siginfo_t *, void *) = guarded[number];
    struct sigaction wrapped;
    if (action && action->sa_flags & SA_SIGINFO &&
        (number == SIGURG || number == SIGSTKFLT || number == SIGPWR || number == SIGVTALRM ||
         number == SIGPROF)) {
        guarded[number] = action->sa_sigaction;
        wrapped = *action;
        wrapped.sa_sigaction = guard;
        action = &wrapped;
    }
    int result = next(number, action, before);
    if (!result && before && before->sa_sigaction == guard)
        before->sa_sigaction = hidden;
    return result;
}

__attribute__((destructor)) static void report(void)
{
    if (signals)
        fprintf(stderr, "guarded %ld signals\n", signals);
}
