/* The least that sampling on perf events can cost: a JVMTI agent whose handler does nothing.
 * -agentpath:libfloor.so=INTERVAL_NS gives each new Java thread a cpu-clock event that signals it. */
#include <fcntl.h>
#include <jvmti.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

static unsigned long interval_ns;

static void on_sample(int signal, siginfo_t *info, void *context)
{
    (void)signal, (void)info, (void)context;
}

static int open_clock(int user_only)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .config = PERF_COUNT_SW_CPU_CLOCK,
        .sample_period = interval_ns,
        .wakeup_events = 1,
        .exclude_kernel = user_only,
    };
    return (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, PERF_FLAG_FD_CLOEXEC);
}

static void JNICALL on_thread_start(jvmtiEnv *jvmti, JNIEnv *jni, jthread thread)
{
    (void)jvmti, (void)jni, (void)thread;
    struct f_owner_ex owner = {.type = F_OWNER_TID, .pid = gettid()};
    int fd = open_clock(0);
    if (fd < 0)
        fd = open_clock(1);
    if (fd < 0 || fcntl(fd, F_SETOWN_EX, &owner) || fcntl(fd, F_SETSIG, SIGPROF) ||
        fcntl(fd, F_SETFL, O_ASYNC)) {
        perror("this benchmark needs perf events");
        _exit(1);
    }
}

JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *vm, char *options, void *reserved)
{
    (void)reserved;
    struct sigaction action = {.sa_sigaction = on_sample, .sa_flags = SA_SIGINFO | SA_RESTART};
    jvmtiEventCallbacks callbacks = {.ThreadStart = on_thread_start};
    jvmtiEnv *jvmti;
    interval_ns = options ? strtoul(options, NULL, 10) : 0;
    return !interval_ns || sigaction(SIGPROF, &action, NULL) ||
           (*vm)->GetEnv(vm, (void **)&jvmti, JVMTI_VERSION_1_0) ||
           (*jvmti)->SetEventCallbacks(jvmti, &callbacks, sizeof callbacks) ||
           (*jvmti)->SetEventNotificationMode(jvmti, JVMTI_ENABLE, JVMTI_EVENT_THREAD_START, NULL);
}
