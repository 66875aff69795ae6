/* For NativeWork.java. */
#include <jni.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

enum {
    MS = 1000 * 1000,
    SECOND = 1000 * MS
};

static jlong thread_cpu(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * SECOND + now.tv_nsec;
}

static void *burn_natively(void *argument)
{
    jlong *nanos = argument;
    pthread_setname_np(pthread_self(), "native");
    while (thread_cpu() < *nanos)
        for (volatile int i = 0; i < 10000; i++)
            continue;
    *nanos = thread_cpu();
    return NULL;
}

JNIEXPORT jlong JNICALL Java_NativeWork_burnInThreads(JNIEnv *env, jclass holder, jint count, jlong each)
{
    (void)env, (void)holder;
    jlong total = 0;
    for (pthread_t thread; count--;) {
        jlong nanos = each;
        if (pthread_create(&thread, NULL, burn_natively, &nanos) || pthread_join(thread, NULL))
            return -1;
        total += nanos;
    }
    return total;
}

/* The spinning calls nothing and keeps its figures off the stack, which so looks just as it does in the
 * sleep. */
JNIEXPORT jdouble JNICALL Java_NativeWork_alternate(JNIEnv *env, jclass holder, jlong first, jint rounds)
{
    (void)env, (void)holder;
    const uint64_t spin_cycles = 60000000; /* 20 ms at 3 GHz */
    static volatile uint64_t begin, woke, spun;
    static struct timespec left;
    begin = __builtin_ia32_rdtsc();
    for (left = (struct timespec){first / SECOND, first % SECOND}; rounds--;) {
        while (nanosleep(&left, &left))
            continue;
        for (woke = __builtin_ia32_rdtsc(); __builtin_ia32_rdtsc() - woke < spin_cycles;)
            continue;
        spun += __builtin_ia32_rdtsc() - woke;
        left = (struct timespec){0, 20L * MS};
    }
    return (double)spun / (double)(__builtin_ia32_rdtsc() - begin);
}
