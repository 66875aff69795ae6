/* Events in known numbers: calls, writes, page faults, system calls and sleeps. */
#include <jni.h>
#include <poll.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

JNIEXPORT volatile long counted_word;

JNIEXPORT __attribute__((noinline)) void counted_call(void)
{
    counted_word = 1;
}

static __attribute__((noinline)) void counted_private(void)
{
    __asm__ volatile("");
}

JNIEXPORT void JNICALL Java_Counted_once(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    counted_call();
    counted_private();
    syscall(SYS_getppid);
}

JNIEXPORT void JNICALL Java_Counted_fault(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    char *page = mmap(NULL, 1, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *(volatile char *)page = 1;
    munmap(page, 1);
}

/* Whether it slept without being interrupted. */
JNIEXPORT jboolean JNICALL Java_Counted_nap(JNIEnv *env, jclass class, jboolean by_poll)
{
    (void)env, (void)class;
    return by_poll ? !poll(NULL, 0, 1)
                   : !clock_nanosleep(CLOCK_MONOTONIC, 0, &(struct timespec){0, 100000}, NULL);
}

/* Moves the caller to the last CPU that it may use, and to the batch policy. Returns that CPU. */
JNIEXPORT jint JNICALL Java_Counted_settle(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    cpu_set_t set;
    int cpu = CPU_SETSIZE - 1;
    sched_getaffinity(0, sizeof set, &set);
    while (!CPU_ISSET(cpu, &set))
        cpu--;
    CPU_ZERO(&set);
    CPU_SET(cpu, &set);
    sched_setaffinity(0, sizeof set, &set);
    sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){0});
    return cpu;
}

JNIEXPORT jint JNICALL Java_Counted_tid(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    return (jint)syscall(SYS_gettid);
}
