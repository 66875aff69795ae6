#include "cli/launch.h"

#include "base/clock.h"
#include "cli/messages.h"
#include "cli/session.h"
#include "cli/signals.h"
#include "cli/staging.h"

#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* For a JVM that a script has left starting in the background. */
#define ORPHAN_PATIENCE_NS (10 * NS_PER_S)

enum {
    ANCESTORS_MAX = 1000,
    STATUS_SIGNALLED = 128, /* as shells count */
};

struct launch {
    const struct options *options;
    struct staging staging;
    struct delivery delivery;
    struct exchange exchange; /* holds the exit code and the error throughout */
    struct process jvm;
    pid_t child; /* 0 once it has ended */
    int status;
    bool signalled;
    bool descendants; /* some process that the command started still runs */
};

/* Orphans become kiln's children too, so `descendants` covers them. */
static void reap(struct launch *launch)
{
    int status;
    pid_t pid;
    while ((pid = waitpid(-1, &status, WNOHANG)) > 0) {
        if (pid != launch->child)
            continue;
        launch->child = 0;
        launch->status = WIFSIGNALED(status) ? STATUS_SIGNALLED + WTERMSIG(status) : WEXITSTATUS(status);
    }
    launch->descendants = !pid;
}

/* Signals are the command's to act on. Gives whether one has come and no command is left to do that. */
static bool take_signals(void *context)
{
    struct launch *launch = context;
    for (struct signalfd_siginfo signal; signals_take(&signal);) {
        if (signal.ssi_signo == SIGCHLD)
            continue;
        /* A terminal's keys have reached the child already. */
        bool typed = signal.ssi_code == SI_KERNEL && signal.ssi_signo != SIGHUP;
        if (launch->child && !typed)
            kill(launch->child, (int)signal.ssi_signo);
        launch->signalled |= signal.ssi_signo != SIGQUIT; /* which asks a JVM for a thread dump */
    }
    reap(launch);
    return launch->signalled && !launch->child;
}

static bool spawn(struct launch *launch, char **words)
{
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    posix_spawnattr_setsigmask(&attributes, signals_first_mask());
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int cause = posix_spawnp(&launch->child, words[0], NULL, &attributes, words, environ);
    posix_spawnattr_destroy(&attributes);
    if (!cause)
        return true;
    launch->child = 0;
    return error_set(&launch->exchange.error, "cannot run %.300s: %s; check the word after --", words[0],
                     strerror(cause));
}

static bool spawn_java(struct launch *launch, const char *agent)
{
    struct buffer words = {0};
    char **given = launch->options->launch;
    buffer_append(&words, given, sizeof *given);
    buffer_append(&words, &agent, sizeof agent);
    do
        buffer_append(&words, ++given, sizeof *given);
    while (*given);
    bool ok = words.failed ? error_set(&launch->exchange.error, "out of memory")
                           : spawn(launch, (char **)words.data);
    buffer_free(&words);
    return ok;
}

static bool spawn_wrapper(struct launch *launch, const char *agent)
{
    struct buffer value = {0};
    const char *earlier = getenv("JAVA_TOOL_OPTIONS"), *quote = strpbrk(agent, " \t\n'") ? "\"" : "";
    buffer_printf(&value, "%s%s%s%s%s", earlier ? earlier : "", earlier ? " " : "", quote, agent, quote);
    bool ok = !setenv("JAVA_TOOL_OPTIONS", buffer_text(&value), 1) && !value.failed;
    buffer_free(&value);
    return ok ? spawn(launch, launch->options->launch) : error_set(&launch->exchange.error, "out of memory");
}

static bool is_java(const struct launch *launch)
{
    return !strcmp(basename(launch->options->launch[0]), "java");
}

static bool start_command(struct launch *launch)
{
    const char *library = launch->options->library;
    struct error *error = &launch->exchange.error;
    if (library && strpbrk(library, "=\""))
        return error_set(error, "-agentpath cannot take a path with = or \" in it; move %.300s", library);
    /* Open to anyone, since a script may run its JVM as another user. accept_jvm decides who is heard. */
    struct process self;
    bool ok = process_open(&self, getpid(), error) &&
              staging_create(&launch->staging, &self, !library, true, error);
    process_close(&self);
    if (!ok)
        return false;
    struct buffer agent = {0};
    buffer_printf(&agent, "-agentpath:%s=control=%s", library ? library : launch->staging.library,
                  launch->staging.control);
    const char *option = buffer_text(&agent);
    ok = *option ? (is_java(launch) ? spawn_java : spawn_wrapper)(launch, option)
                 : error_set(error, "out of memory");
    buffer_free(&agent);
    return ok;
}

static bool is_descendant(int pid)
{
    for (int step = 0; pid > 0 && pid != getpid() && step < ANCESTORS_MAX; step++) {
        struct process process;
        struct error ignored;
        pid = process_open(&process, pid, &ignored) ? process.parent : 0;
        process_close(&process);
    }
    return pid == getpid();
}

static bool accept_jvm(struct launch *launch)
{
    struct exchange *exchange = &launch->exchange;
    struct pollfd watched[] = {{launch->staging.listener, POLLIN, 0}, {signals_descriptor(), POLLIN, 0}};
    uint64_t deadline = NO_DEADLINE;
    while (monotonic_ns() < deadline && poll_until(watched, COUNT_OF(watched), deadline)) {
        int fd = staging_accept(&launch->staging, &exchange->pid);
        if (fd >= 0 && is_descendant(exchange->pid)) {
            exchange->socket = fd;
            staging_stop_listening(&launch->staging);
            return process_open(&launch->jvm, exchange->pid, &exchange->error);
        }
        if (fd >= 0)
            close(fd);
        if (take_signals(launch) || !launch->descendants)
            break;
        if (!launch->child)
            deadline = min_u64(deadline, monotonic_ns() + ORPHAN_PATIENCE_NS);
    }
    return error_set(
        &exchange->error, "%.200s ended before any JVM loaded kiln's agent, so there is no profile; %s",
        launch->options->launch[0],
        is_java(launch) ? "see its own error" : "a script must pass JAVA_TOOL_OPTIONS on to java");
}

/* The path was checked with kiln's own pid, before the JVM had one. */
static bool fill_in_pid(struct launch *launch)
{
    if (!launch->options->file || !strstr(launch->options->file, "%p"))
        return true;
    delivery_close(&launch->delivery);
    return delivery_open(&launch->delivery, launch->options, launch->jvm.pid, &launch->exchange.error);
}

static bool profile(struct launch *launch)
{
    struct session session = {.exchange = &launch->exchange,
                              .delivery = &launch->delivery,
                              .on_signal = take_signals,
                              .context = launch};
    return accept_jvm(launch) && fill_in_pid(launch) && session_start(&session, &launch->jvm) &&
           session_finish(&session, false);
}

int launch_run(const struct options *options)
{
    struct launch launch = {
        .options = options,
        .staging = STAGING_NONE,
        .exchange = {.socket = -1, .text_to_stderr = true, .code = EXIT_USAGE},
        .jvm.folder = -1,
    };
    bool done = delivery_open(&launch.delivery, options, getpid(), &launch.exchange.error) &&
                start_command(&launch) && profile(&launch);
    int code = done ? EXIT_OK : message_fail(launch.exchange.code, &launch.exchange.error);
    if (launch.exchange.socket >= 0)
        close(launch.exchange.socket);
    staging_stop_listening(&launch.staging);
    delivery_close(&launch.delivery);

    for (take_signals(&launch); launch.child; take_signals(&launch))
        poll_until(&(struct pollfd){signals_descriptor(), POLLIN, 0}, 1, NO_DEADLINE);
    process_close(&launch.jvm);

    /* A JVM does not start without an agent that JAVA_TOOL_OPTIONS names. */
    bool keep = launch.descendants && *launch.staging.library;
    if (keep)
        message_notice("kiln: warning: the command left processes running, which may yet need ",
                       launch.staging.library);
    staging_remove(&launch.staging, keep ? KEEP_LIBRARY : KEEP_NOTHING);
    return launch.status ? launch.status : code;
}
