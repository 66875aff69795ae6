#include "cli/attach/readiness.h"

#include "base/clock.h"
#include "cli/attach/perfdata.h"
#include "cli/signals.h"

#include <string.h>

/* In `java ... & kiln $!` the shell's child may not have become java yet. */
#define EXEC_GRACE_NS (250 * NS_PER_MS)
#define STARTED_AGE_NS (2 * NS_PER_S)

enum verdict {
    READY,
    STARTING,
    NOT_A_JVM,
    REFUSED, /* with an error */
};

struct flags {
    bool attach_disabled, reduced_signals;
};

/* Later words win. HotSpot's .hotspotrc spells them without "-XX:". */
static void note_flags(struct flags *flags, const char *words)
{
    for (size_t length; *(words += strspn(words, " \t\n\"'")); words += length) {
        length = strcspn(words, " \t\n\"'");
        char word[32] = "";
        if (length < sizeof word)
            memcpy(word, words, length);
        const char *flag = strncmp(word, "-XX:", 4) ? word : word + 4;
        if (!strcmp(word, "-Xrs"))
            flags->reduced_signals = true;
        else if (!strcmp(flag + 1, "ReduceSignalUsage"))
            flags->reduced_signals = *flag == '+';
        else if (!strcmp(flag + 1, "DisableAttachMechanism"))
            flags->attach_disabled = *flag == '+';
    }
}

/* Takes what follows `start` in each entry of /proc/PID/environ or cmdline. */
static void note_entries(struct flags *flags, struct buffer *entries, const char *start)
{
    const char *text = buffer_text(entries);
    for (size_t at = 0; !entries->failed && at < entries->size; at += strlen(text + at) + 1)
        if (!strncmp(text + at, start, strlen(start)))
            note_flags(flags, text + at + strlen(start));
}

/* For a JVM without counters. In the order in which HotSpot reads them. */
static struct flags flags_from_proc(const struct process *process)
{
    struct flags flags = {0};
    struct buffer environment = {0}, words = {0};
    process_read(process, "environ", &environment);
    process_read(process, "cmdline", &words);
    note_entries(&flags, &environment, "JAVA_TOOL_OPTIONS=");
    note_entries(&flags, &environment, "JDK_JAVA_OPTIONS=");
    note_entries(&flags, &words, "");
    note_entries(&flags, &environment, "_JAVA_OPTIONS=");
    buffer_free(&environment);
    buffer_free(&words);
    return flags;
}

/* For a JVM without counters. Newer ones catch SIGQUIT, and drop it, before the thread that answers it
 * exists, and that thread exists before agents may load. From JDK 14 on, one thread starts after both. JDK 8
 * gives its threads no names, and catches SIGQUIT only once it answers. */
static bool seems_started(const struct process *process, const struct process_maps *maps,
                          const struct flags *flags)
{
    if (process_has_thread(process, "Notification Th"))
        return true;
    if (process_age_ns(process) < STARTED_AGE_NS)
        return false;
    if (maps->old_layout)
        return process->threads > 1 && (process->catches_quit || flags->reduced_signals);
    return process_has_thread(process, "Signal Dispatch") || process_has_thread(process, "Attach Listener");
}

/* Gives whether the JVM has finished starting. */
static bool inspect_jvm(const struct process *process, const struct process_maps *maps, struct flags *flags)
{
    struct buffer data = {0};
    int64_t started_at = 0;
    perfdata_read(process, maps, &data);
    bool counters = data.size;
    perfdata_number(&data, "sun.rt.createVmEndTime", &started_at);
    *flags = counters ? (struct flags){0} : flags_from_proc(process);
    note_flags(flags, perfdata_text(&data, "java.rt.vmFlags"));
    note_flags(flags, perfdata_text(&data, "java.rt.vmArgs"));
    flags->attach_disabled |= *perfdata_text(&data, "sun.rt.jvmCapabilities") == '0';
    buffer_free(&data);
    return counters ? started_at : seems_started(process, maps, flags);
}

static enum verdict judge(struct process *process, struct readiness *readiness, struct error *error)
{
    struct process_maps *maps = &readiness->maps;
    if (!process_refresh(process, error) || !process_read_maps(process, maps, error))
        return REFUSED;
    if (maps->openj9) {
        error_set(error, "process %d is an OpenJ9 JVM; kiln profiles HotSpot only", process->pid);
        return REFUSED;
    }
    if (!maps->hotspot)
        return maps->launcher ? STARTING : NOT_A_JVM;
    if (process->state == 'T') {
        error_set(error, "JVM %d is stopped; continue it with kill -CONT %d", process->pid, process->pid);
        return REFUSED;
    }
    struct flags flags;
    bool started = inspect_jvm(process, maps, &flags);
    readiness->reduced_signals = flags.reduced_signals;
    if (flags.attach_disabled) {
        error_set(error,
                  "JVM %d runs with -XX:+DisableAttachMechanism; restart it without that, or launch it "
                  "with kiln [OPTIONS] -- java ...",
                  process->pid);
        return REFUSED;
    }
    return started ? READY : STARTING;
}

bool readiness_await(struct process *process, uint64_t deadline_ns, struct readiness *readiness,
                     struct error *error)
{
    for (uint64_t since = monotonic_ns();;) {
        enum verdict verdict = judge(process, readiness, error);
        if (verdict == READY || verdict == REFUSED)
            return verdict == READY;
        if (verdict == NOT_A_JVM && monotonic_ns() - since > EXEC_GRACE_NS)
            return error_set(
                error, "process %d (%s) is not a JVM; give the pid of the java process, as jps shows it",
                process->pid, process->name);
        if (monotonic_ns() > deadline_ns)
            return error_set(
                error, "JVM %d is still starting; try again, or launch it with kiln [OPTIONS] -- java ...",
                process->pid);
        if (!pause_briefly(since))
            return error_set(error, "interrupted before process %d was ready", process->pid);
    }
}
