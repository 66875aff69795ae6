/* Uses only what every C library has. */
#include <jni.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static volatile unsigned long sink;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

APART void portable_leaf(void)
{
    for (int i = 0; i < 20000; i++)
        sink = sink * 31 + 7;
}

APART void portable_caller(void)
{
    portable_leaf();
    sink++;
}

static APART void portable_handler(int number)
{
    portable_caller();
    sink += (unsigned long)number;
}

static APART void portable_raise(void)
{
    signal(SIGURG, portable_handler);
    raise(SIGURG);
    sink++;
}

static APART void portable_allocate(void)
{
    void *volatile block = malloc(1000);
    free(block);
    usleep(2000);
    sink++;
}

static APART void portable_contend(void)
{
    pthread_mutex_lock(&mutex);
    usleep(20000);
    pthread_mutex_unlock(&mutex);
    usleep(1000);
    sink++;
}

static APART void portable_futex(void)
{
    int word = 0;
    syscall(SYS_futex, &word, 0 /* wait */, 0, NULL);
    sink++;
}

static APART void portable_doze(void)
{
    portable_futex();
    sink++;
}

JNIEXPORT void JNICALL Java_Portable_call(JNIEnv *env, jclass class, jchar what)
{
    (void)env, (void)class;
    if (what == 'b')
        portable_caller();
    else if (what == 's')
        portable_raise();
    else if (what == 'm')
        portable_allocate();
    else if (what == 'c')
        portable_contend();
    else
        portable_doze();
    sink++;
}
