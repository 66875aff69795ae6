/* A page that takes long to come, as one from swap does; and two functions that mark a window. */
#include <fcntl.h>
#include <jni.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

static int pager;
static char *page;
static volatile int marks;

static struct uffdio_range range(void)
{
    return (struct uffdio_range){(unsigned long)page, (unsigned long)getpagesize()};
}

JNIEXPORT jboolean JNICALL Java_Stragglers_openPager(JNIEnv *env, jclass class)
{
    (void)env, (void)class;
    pager = (int)syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY);
    page = mmap(NULL, (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return pager >= 0 && !ioctl(pager, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}) &&
           !ioctl(pager, UFFDIO_REGISTER,
                  &(struct uffdio_register){range(), UFFDIO_REGISTER_MODE_MISSING, 0});
}

/* The JVM's own code writes to the page. */
JNIEXPORT void JNICALL Java_Stragglers_touchPage(JNIEnv *env, jclass class, jbyteArray bytes)
{
    (void)class;
    madvise(page, (size_t)getpagesize(), MADV_DONTNEED);
    (*env)->GetByteArrayRegion(env, bytes, 0, 64, (jbyte *)page);
}

JNIEXPORT void JNICALL Java_Stragglers_supplyPage(JNIEnv *env, jclass class, jint millis)
{
    (void)env, (void)class;
    while (poll(&(struct pollfd){pager, POLLIN, 0}, 1, -1) < 1)
        ;
    usleep((useconds_t)millis * 1000);
    ioctl(pager, UFFDIO_ZEROPAGE, &(struct uffdio_zeropage){.range = range()});
}

static __attribute__((noinline)) void window_opens(void)
{
    marks += 1;
}

static __attribute__((noinline)) void window_closes(void)
{
    marks += 1000;
}

JNIEXPORT jint JNICALL Java_Stragglers_mark(JNIEnv *env, jclass class, jboolean open)
{
    (void)env, (void)class;
    if (open)
        window_opens();
    else
        window_closes();
    return marks;
}
