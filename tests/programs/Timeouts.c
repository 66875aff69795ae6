/* Calls made as by a library that has never heard of EINTR. */
#include <errno.h>
#include <jni.h>
#include <netinet/in.h>
#include <poll.h>
#include <semaphore.h>
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

static bool socket_times_out(const char *call, struct timeval timeout, int full_port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    bool reads = !strcmp(call, "read") || !strcmp(call, "recv"), connects = !strcmp(call, "connect");
    int fd = socket(AF_INET, reads ? SOCK_DGRAM : SOCK_STREAM, 0);
    setsockopt(fd, SOL_SOCKET, connects ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout, sizeof timeout);
    char byte;
    long result = bind(fd, (struct sockaddr *)&address, sizeof address);
    address.sin_port = htons((uint16_t)full_port);
    if (!result && connects)
        result = connect(fd, (struct sockaddr *)&address, sizeof address);
    else if (!result && reads)
        result = !strcmp(call, "read") ? read(fd, &byte, 1) : recv(fd, &byte, 1, 0);
    else if (!result && !listen(fd, 1))
        result = accept(fd, NULL, NULL);
    bool timed_out = result < 0 && errno == (connects ? EINPROGRESS : EAGAIN);
    close(fd);
    return timed_out;
}

static bool epoll_times_out(int millis)
{
    int fd = epoll_create1(0), ready = epoll_wait(fd, &(struct epoll_event){0}, 1, millis);
    close(fd);
    return !ready;
}

static bool semaphore_times_out(long nanos)
{
    sem_t semaphore;
    struct timespec end;
    sem_init(&semaphore, 0, 0);
    clock_gettime(CLOCK_MONOTONIC, &end);
    end.tv_sec += (end.tv_nsec + nanos) / 1000000000;
    end.tv_nsec = (end.tv_nsec + nanos) % 1000000000;
    return sem_clockwait(&semaphore, CLOCK_MONOTONIC, &end) && errno == ETIMEDOUT;
}

static bool times_out(const char *call, int millis, int full_port)
{
    struct timespec nanos = {0, millis * 1000000L};
    struct timeval micros = {0, millis * 1000L};
    return !strcmp(call, "poll")         ? !poll(NULL, 0, millis)
           : !strcmp(call, "ppoll")      ? !ppoll(NULL, 0, &nanos, NULL)
           : !strcmp(call, "select")     ? !select(0, NULL, NULL, NULL, &micros)
           : !strcmp(call, "pselect")    ? !pselect(0, NULL, NULL, NULL, &nanos, NULL)
           : !strcmp(call, "nanosleep")  ? !nanosleep(&nanos, NULL)
           : !strcmp(call, "epoll_wait") ? epoll_times_out(millis)
           : !strcmp(call, "sem_wait")   ? semaphore_times_out(nanos.tv_nsec)
                                         : socket_times_out(call, micros, full_port);
}

JNIEXPORT jboolean JNICALL Java_Timeouts_timesOut(JNIEnv *env, jclass class, jstring call, jint millis,
                                                  jint full_port)
{
    (void)class;
    const char *name = (*env)->GetStringUTFChars(env, call, NULL);
    bool timed_out = times_out(name, millis, full_port);
    (*env)->ReleaseStringUTFChars(env, call, name);
    return timed_out;
}
