/* The native half of programs/Pairs.java. */
#include <jni.h>
#include <stdlib.h>
#include <time.h>

static void *volatile sink;

static jlong cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * 1000000000L + now.tv_nsec;
}

JNIEXPORT jlong JNICALL Java_Pairs_run(JNIEnv *env, jclass class, jint count, jint size)
{
    (void)env, (void)class;
    jlong begin = cpu_ns();
    for (jint i = 0; i < count; i++) {
        sink = malloc((size_t)size);
        free(sink);
    }
    return cpu_ns() - begin;
}
