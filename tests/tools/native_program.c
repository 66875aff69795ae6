/* A program with no JVM, whose answers are known: native_program SCENE [ARGUMENT...]. */
#include "../../include/kiln.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define FRAME static __attribute__((noinline))
#define CHECK(condition) ((condition) ? (void)0 : (fprintf(stderr, "failed: %s\n", #condition), _exit(90)))

static volatile long after; /* so that no call is a jump, and no two functions are alike */
static void *volatile kept;

static long now_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

FRAME void burn(long ms)
{
    for (long end = now_us(CLOCK_THREAD_CPUTIME_ID) + ms * 1000; now_us(CLOCK_THREAD_CPUTIME_ID) < end;)
        for (int i = 0; i < 20000; i++)
            after = i;
}

FRAME void burn_long(void)
{
    burn(150);
    after = 1;
}

FRAME void burn_short(void)
{
    burn(50);
    after = 2;
}

FRAME void *fleeting(void *unused)
{
    pthread_setname_np(pthread_self(), "fleeting");
    burn(5);
    after = 3;
    return unused;
}

static pthread_t start_thread(void *(*run)(void *))
{
    pthread_t thread;
    CHECK(!pthread_create(&thread, NULL, run, NULL));
    return thread;
}

FRAME void take_memory(void)
{
    for (int i = 0; i < 100; i++)
        kept = malloc(10000);
}

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long waiting_since;

FRAME void *wait_for_lock(void *unused)
{
    waiting_since = now_us(CLOCK_MONOTONIC);
    pthread_mutex_lock(&lock);
    printf("waited %ld\n", now_us(CLOCK_MONOTONIC) - waiting_since);
    pthread_mutex_unlock(&lock);
    return unused;
}

FRAME void doze(void)
{
    long began = now_us(CLOCK_MONOTONIC);
    CHECK(!usleep(300000));
    printf("dozed %ld\n", now_us(CLOCK_MONOTONIC) - began);
}

/* Every signal is blocked, as in a server that takes them with sigwait. */
static void work(void)
{
    sigset_t all;
    int taken;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, NULL);
    burn_long();
    burn_short();
    for (int i = 0; i < 20; i++)
        pthread_join(start_thread(fleeting), NULL);
    take_memory();
    pthread_mutex_lock(&lock);
    pthread_t waiter = start_thread(wait_for_lock);
    while (!waiting_since)
        usleep(1000);
    doze();
    pthread_mutex_unlock(&lock);
    pthread_join(waiter, NULL);
    kill(getpid(), SIGRTMIN);
    CHECK(!sigwait(&all, &taken) && taken == SIGRTMIN);
}

static sigjmp_buf recovery;
static volatile int faults, urgent;
static char *forbidden;

static void on_fault(int number, siginfo_t *info, void *context)
{
    (void)number, (void)context;
    CHECK(info->si_addr == forbidden);
    faults++;
    siglongjmp(recovery, 1);
}

static void on_urgent(int number)
{
    urgent += number == SIGURG;
}

/* It has no unwind information and a wild frame pointer, so that each walk of it faults. */
void spin_astray(void);
__asm__(".text\n.type spin_astray, @function\nspin_astray: push %rbp\nmovabs $0x7ffffffff000, %rbp\n"
        "mov $100000, %eax\n1: dec %eax\njnz 1b\npop %rbp\nret\n.size spin_astray, . - spin_astray");

FRAME void fault(void)
{
    if (!sigsetjmp(recovery, 1))
        *(volatile char *)forbidden = 1;
}

static void use_signals(void)
{
    for (int number = 1; number < 32; number++)
        CHECK(number == SIGKILL || number == SIGSTOP || number == SIGPIPE || number == SIGXFSZ ||
              signal(number, SIG_DFL) == SIG_DFL);
    forbidden = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    struct sigaction found;
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, NULL);
    CHECK(!sigaction(SIGSEGV, NULL, &found) && found.sa_sigaction == on_fault);
    signal(SIGURG, on_urgent);
    int rounds = 0;
    for (long end = now_us(CLOCK_THREAD_CPUTIME_ID) + 100000; now_us(CLOCK_THREAD_CPUTIME_ID) < end;
         rounds++) {
        spin_astray();
        fault();
    }
    burn_short();
    CHECK(faults == rounds && !urgent);
    while (!urgent) /* one that meets a pending sample is merged with it */
        raise(SIGURG);
}

static void on_crash(int number)
{
    CHECK(write(1, "crashed\n", 8) == 8);
    raise(number);
}

static void await_child(pid_t child, int expected)
{
    int status;
    CHECK(child > 0 && waitpid(child, &status, 0) == child && status == expected);
}

/* The last child outlives its parent's profile. */
static void have_children(char *self)
{
    for (int kind = 0; kind < 3; kind++) {
        pid_t child = fork();
        if (!child && kind == 0)
            exit(0);
        if (!child && kind == 1)
            raise(SIGTERM);
        if (!child)
            execl(self, self, "short", NULL);
        await_child(child, kind == 1 ? SIGTERM : 0);
    }
    CHECK(execlp("no-such-program", "none", NULL) && errno == ENOENT);
    burn_long();
    int ends[2];
    CHECK(!pipe(ends));
    if (!fork()) {
        close(ends[1]);
        CHECK(!read(ends[0], ends, 1));
        execl(self, self, "short", NULL);
    }
}

static bool has_low_descriptor(void)
{
    for (int fd = 3; fd < 50; fd++)
        if (fcntl(fd, F_GETFD) >= 0)
            return true;
    return false;
}

static void *linger(void *unused)
{
    burn_long();
    pause();
    return unused;
}

static void close_all(void)
{
    /* By then the profiler has an event for each thread, and has read names from libraries' files. */
    start_thread(linger);
    usleep(1200000);
    /* It keeps no low descriptor, but may have one for a moment. */
    for (int tries = 0; has_low_descriptor(); tries++) {
        CHECK(tries < 500);
        usleep(10000);
    }
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
    closefrom(3);
    int own[200];
    for (int i = 0; i < 200; i++)
        CHECK((own[i] = open("own", O_WRONLY | O_CREAT, 0600)) >= 0);
    burn_short();
    usleep(1200000);
    for (int i = 0; i < 200; i++)
        CHECK((fcntl(own[i], F_GETFL) & O_ACCMODE) == O_WRONLY);
}

static void *outlive_main(void *unused)
{
    burn_short();
    return unused;
}

static void print_part(const char *data, size_t size)
{
    fwrite(data, 1, size, stdout);
}

static void print_to(void *file, const char *data, size_t size)
{
    fwrite(data, 1, size, file);
}

/* Each word is a command for kiln_execute, one for asprof_execute after a +, or something to do. */
static void call_api(char **words)
{
    void *library = dlopen(*words++, RTLD_NOW);
    CHECK(library);
    kiln_execute_t execute = (kiln_execute_t)dlsym(library, "kiln_execute");
    asprof_execute_t peers = (asprof_execute_t)dlsym(library, "asprof_execute");
    asprof_error_str_t explain = (asprof_error_str_t)dlsym(library, "asprof_error_str");
    ((asprof_init_t)dlsym(library, "asprof_init"))();
    printf("%s\n", ((kiln_version_t)dlsym(library, "kiln_version"))());
    for (char error[200]; *words; words++) {
        if (!strcmp(*words, "burn")) {
            burn_short();
        } else if (!strcmp(*words, "signals")) {
            use_signals();
        } else if (!strcmp(*words, "handle")) {
            signal(SIGSEGV, SIG_DFL);
        } else if (!strcmp(*words, "fork")) {
            pid_t child = fork();
            if (!child)
                _exit(execute("stop", NULL, NULL, NULL, 0));
            await_child(child, KILN_FAILED << 8);
        } else if (**words == '+') {
            const char *text = explain(peers(*words + 1, print_part));
            printf("= %s\n", text ? text : "ok");
        } else {
            int code = execute(*words, print_to, stdout, error, sizeof error);
            printf("= %d %s\n", code, error);
        }
    }
    dlclose(library);
}

int main(int argc, char **argv)
{
    const char *scene = argc > 1 ? argv[1] : "";
    if (!strcmp(scene, "work"))
        work();
    else if (!strcmp(scene, "signals"))
        use_signals();
    else if (!strcmp(scene, "children"))
        have_children(argv[0]);
    else if (!strcmp(scene, "close"))
        close_all();
    else if (!strcmp(scene, "api"))
        call_api(argv + 2);
    else if (!strcmp(scene, "exec"))
        burn_long();
    else if (strcmp(scene, "pthread_exit") != 0)
        burn_short();

    if (!strcmp(scene, "exec"))
        execvp(argv[2], argv + 2);
    if (!strcmp(scene, "spawn")) {
        pid_t child = fork();
        if (!child)
            execvp(argv[2], argv + 2);
        await_child(child, 0);
    }
    if (!strcmp(scene, "_exit"))
        _exit(7);
    if (!strcmp(scene, "pthread_exit")) {
        start_thread(outlive_main);
        pthread_exit(NULL);
    }
    if (!strcmp(scene, "crash")) {
        sigaction(SIGSEGV, &(struct sigaction){.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND}, NULL);
        *(volatile char *)kept = 1;
    }
    if (!strcmp(scene, "pause") || !strcmp(scene, "allocate")) {
        CHECK(write(1, "ready\n", 6) == 6);
        if (*scene == 'p')
            return pause();
        for (;; free(kept))
            kept = malloc(5000);
    }
    return 0;
}
