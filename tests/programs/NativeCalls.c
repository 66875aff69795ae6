// cflags: -fno-builtin -fno-inline -fno-ipa-icf -fno-optimize-sibling-calls -pthread -ldl -lstdc++
// cflags: -Wl,-z,now,-z,relro,--enable-new-dtags,-rpath,$ORIGIN
/* Calls of the allocator and waits for locks, of known amounts. Each `long f(long)` is called by its name. */
#include <dlfcn.h>
#include <errno.h>
#include <jni.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

void *operator_new(size_t size) __asm__("_Znwm");
void operator_delete(void *block, size_t size) __asm__("_ZdlPvm");
void glibc_free(void *block) __asm__("__libc_free");

void *volatile sink;
void *(*volatile allocate_pointer)(size_t) = malloc;
static volatile size_t too_much = SIZE_MAX / 2, nothing;

JNIEXPORT jlong JNICALL Java_NativeCalls_call(JNIEnv *env, jclass class, jstring function, jlong argument)
{
    (void)class;
    const char *name = (*env)->GetStringUTFChars(env, function, NULL);
    long (*found)(long) = dlsym(RTLD_DEFAULT, name); /* as this library sees it, which no other does */
    (*env)->ReleaseStringUTFChars(env, function, name);
    return found(argument);
}

#define REPEAT(name, statement) \
    long name(long count) \
    { \
        long clobbered = 0; \
        while (count--) { \
            errno = EDOM; \
            statement; \
            clobbered += errno != EDOM; \
        } \
        return clobbered; \
    }

static void *aligned_block(size_t size)
{
    void *block;
    return posix_memalign(&block, 64, size) ? NULL : block;
}

static void fail_to_grow(void)
{
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the leak is the point */
    errno = (sink = realloc(malloc(1024), too_much)) ? 0 : EDOM;
}

/* 1024 bytes for each turn. */
REPEAT(by_malloc, free(malloc(1024)))
REPEAT(by_calloc, free(calloc(4, 256)))
REPEAT(by_realloc, free(realloc(malloc(24), 1000)))
REPEAT(by_reallocarray, free(reallocarray(NULL, 4, 256)))
REPEAT(by_aligned_alloc, free(aligned_alloc(64, 1024)))
REPEAT(by_memalign, free(memalign(64, 1024)))
REPEAT(by_posix_memalign, free(aligned_block(1024)))
REPEAT(by_valloc, free(valloc(1024)))
REPEAT(by_pointer, free(allocate_pointer(1024)))
REPEAT(by_new, operator_delete(operator_new(1024), 1024))
REPEAT(by_realloc_to_nothing, sink = realloc(malloc(1024), nothing))
REPEAT(leak_plainly, sink = malloc(1024))
REPEAT(leak_after_failure, fail_to_grow())

/* 256 KiB for each turn. */
REPEAT(in_small, for (int i = 0; i < 2048; i++) free(malloc(128)))
REPEAT(in_medium, for (int i = 0; i < 4; i++) free(malloc(64 << 10)))
REPEAT(in_large, free(malloc(256 << 10)))

static void in_thread(void *(*run)(void *), long argument, size_t stack_size)
{
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, stack_size);
    if (pthread_create(&thread, &attributes, run, (void *)argument) || pthread_join(thread, NULL))
        abort();
    pthread_attr_destroy(&attributes);
}

static void *with_signals_blocked(void *count)
{
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, NULL);
    for (long i = 0; i < (long)count; i++)
        free(malloc(1024));
    pthread_sigmask(SIG_BLOCK, NULL, &signals);
    if (!sigismember(&signals, SIGSEGV))
        abort();
    return NULL;
}

static void *on_small_stack(void *count)
{
    volatile uint8_t used[4096];
    used[0] = 0;
    for (long i = used[0]; i < (long)count; i++)
        free(malloc(1024));
    return NULL;
}

long in_odd_threads(long count)
{
    in_thread(on_small_stack, count, PTHREAD_STACK_MIN);
    in_thread(with_signals_blocked, count, 1 << 20);
    return 0;
}

/* Each frees what the other has allocated, so that addresses pass to and fro. */
static void *trade(void *count)
{
    static void *_Atomic shelf;
    for (long i = 0; i < (long)count; i++)
        free(realloc(atomic_exchange(&shelf, malloc(2000)), 3000));
    free(atomic_exchange(&shelf, NULL));
    return NULL;
}

long trade_blocks(long count)
{
    pthread_t other;
    pthread_create(&other, NULL, trade, (void *)count);
    trade((void *)count);
    return pthread_join(other, NULL);
}

/* By a bare name, which only this library's RUNPATH finds. */
static long use_late(int mode, long count, void (*release)(void *))
{
    void *library = dlopen("libLateCalls.so", RTLD_LAZY | mode);
    if (!library)
        return 1;
    void *(*allocate)(size_t) = dlsym(library, "late_allocate");
    if (!release)
        release = dlsym(library, "late_release");
    while (count--)
        release(allocate(1024));
    return dlclose(library);
}

long load_late(long count)
{
    long failures = 0;
    while (count--) {
        failures += use_late(0, 1, NULL);
        if (count % 5 == 4) /* so that it comes back at another address too */
            sink = mmap(NULL, 20 << 10, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    }
    return failures;
}

/* Such a library has glibc's allocator whatever is preloaded, and glibc aborts on another's block. */
long load_deep(long count)
{
    return use_late(RTLD_DEEPBIND, count, glibc_free) + use_late(RTLD_DEEPBIND, count, NULL);
}

long in_child(long count)
{
    int status;
    pid_t child = fork();
    if (!child)
        _exit((int)(by_malloc(count) + load_late(1)));
    return waitpid(child, &status, 0) == child ? status : -1;
}

static void *churn(void *unused)
{
    while (!load_late(1) && !by_realloc(10))
        usleep(20);
    abort();
    return unused;
}

long start_churning(long unused)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, churn, (void *)unused);
}

long count_hooks(long count)
{
    const char *names[] = {"malloc", "free", "pthread_mutex_lock", "dlopen", "malloc"};
    void *volatile ours[] = {malloc, free, pthread_mutex_lock, dlopen, allocate_pointer};
    for (int i = 0; i < 5; i++)
        count += ours[i] != dlsym(RTLD_DEFAULT, names[i]);
    return count;
}

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static sem_t held, released;

static struct contest {
    long turns, hold_us;
    int (*hold)(void), (*wait)(void), (*release)(void);
} contest;

static long now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static void *hold(void *unused)
{
    for (long i = 0; i < contest.turns; i++) {
        contest.hold();
        sem_post(&held);
        usleep(contest.hold_us);
        contest.release();
        while (sem_wait(&released)) {
        }
    }
    return unused;
}

/* The time that the caller has waited. */
static long contend(struct contest rules)
{
    pthread_t holder;
    long waited = 0;
    contest = rules;
    sem_init(&held, 0, 0);
    sem_init(&released, 0, 0);
    pthread_create(&holder, NULL, hold, NULL);
    for (long i = 0; i < rules.turns; i++) {
        while (sem_wait(&held)) {
        }
        long begin = now_ns();
        errno = EDOM;
        if (rules.wait() || errno != EDOM)
            abort();
        waited += now_ns() - begin;
        rules.release();
        sem_post(&released);
    }
    pthread_join(holder, NULL);
    return waited;
}

#define CALL(name, function, lock) \
    static int name(void) \
    { \
        return function(&(lock)); \
    }
CALL(take_mutex, pthread_mutex_lock, mutex)
CALL(leave_mutex, pthread_mutex_unlock, mutex)
CALL(take_to_read, pthread_rwlock_rdlock, rwlock)
CALL(take_to_write, pthread_rwlock_wrlock, rwlock)
CALL(leave_rwlock, pthread_rwlock_unlock, rwlock)

#define CONTEST(name, ...) \
    long name(long turns) \
    { \
        return contend((struct contest){turns, __VA_ARGS__}); \
    }
CONTEST(wait_long, 40000, take_mutex, take_mutex, leave_mutex)
CONTEST(wait_briefly, 300, take_mutex, take_mutex, leave_mutex)
CONTEST(wait_to_read, 40000, take_to_write, take_to_read, leave_rwlock)
CONTEST(wait_to_write, 40000, take_to_read, take_to_write, leave_rwlock)

static pthread_mutex_t gatepost = PTHREAD_MUTEX_INITIALIZER;
static pthread_t stuck;

static void *wait_at_gatepost(void *since)
{
    *(volatile long *)since = now_ns();
    pthread_mutex_lock(&gatepost);
    pthread_mutex_unlock(&gatepost);
    return NULL;
}

/* Gives the time at which a thread began to wait, which it does until unblock_thread. */
long block_thread(long unused)
{
    static volatile long since;
    since = unused;
    pthread_mutex_lock(&gatepost);
    pthread_create(&stuck, NULL, wait_at_gatepost, (void *)&since);
    while (*(volatile int *)&gatepost.__data.__lock != 2)
        usleep(100);
    return since;
}

long unblock_thread(long unused)
{
    pthread_mutex_unlock(&gatepost);
    return pthread_join(stuck, NULL) + unused;
}

static void *die_holding(void *lock)
{
    pthread_mutex_lock(lock);
    return NULL;
}

/* 0 if special mutexes answer as they should. */
long special_mutexes(long wrong)
{
    pthread_mutex_t lock;
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK);
    pthread_mutex_init(&lock, &attributes);
    wrong += pthread_mutex_lock(&lock) != 0;
    wrong += pthread_mutex_lock(&lock) != EDEADLK;
    pthread_mutex_unlock(&lock);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&lock, &attributes);
    in_thread(die_holding, (long)&lock, 1 << 20);
    wrong += pthread_mutex_lock(&lock) != EOWNERDEAD;
    pthread_mutex_consistent(&lock);
    return wrong + pthread_mutex_unlock(&lock);
}
