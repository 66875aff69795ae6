#include "cli/attach/target.h"

#include "base/clock.h"
#include "base/units.h"
#include "cli/attach/diagnosis.h"
#include "cli/attach/perfdata.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

struct name {
    const char *text;
    size_t length;
};

/* "com.example.Shop" gives "Shop", and "/srv/shop.jar" gives "shop.jar". */
static struct name short_name(const char *command)
{
    const char *end = command + strcspn(command, " "), *start = command;
    bool archive = end - start > 4 && (!memcmp(end - 4, ".jar", 4) || !memcmp(end - 4, ".war", 4));
    for (const char *at = command; at < end; at++)
        if (*at == '/' || (*at == '.' && !archive))
            start = at + 1;
    return (struct name){start, (size_t)(end - start)};
}

void target_short_name(const char *command, char *into, size_t size)
{
    struct name name = short_name(command);
    snprintf(into, size, "%.*s", (int)name.length, name.text);
}

bool target_matches(const char *command, const char *word)
{
    struct name name = short_name(command);
    size_t length = strlen(word), whole = (size_t)(name.text - command) + name.length;
    if (!length || length > whole)
        return false;
    /* The short name, the whole, or the whole without its module or some of its folders. */
    const char *start = command + whole - length;
    return !memcmp(start, word, length) && (start == name.text || start == command || start[-1] == '/');
}

/* Appends "PID NAME" to `listed` if it is a JVM that this user may attach to and that `word` names. */
static bool is_named(const struct process *process, const void *wanted, struct buffer *listed)
{
    const char *word = wanted;
    struct process_maps maps;
    struct error ignored;
    if (process->threads < 2 || (geteuid() && process->uid != geteuid()) ||
        !process_read_maps(process, &maps, &ignored) || !maps.hotspot)
        return false;
    struct buffer data = {0};
    perfdata_read(process, &maps, &data);
    const char *command = perfdata_text(&data, "sun.rt.javaCommand");
    bool named = !strcmp(word, "jps") ? data.size : target_matches(command, word);
    if (named) {
        struct name name = short_name(command);
        buffer_printf(listed, "%s%d %.*s", listed->size ? ", " : "", process->pid, (int)name.length,
                      name.text);
    }
    buffer_free(&data);
    return named;
}

/* Gives how many processes fit, or -1. */
static int find_youngest(struct process *found,
                         bool (*fits)(const struct process *, const void *, struct buffer *),
                         const void *wanted, struct buffer *listed, struct error *error)
{
    DIR *folder = opendir("/proc");
    if (!folder)
        return error_errno(error, "cannot list the processes in /proc"), -1;
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));) {
        struct process process;
        uint64_t pid;
        if (!units_parse_count(entry->d_name, &pid))
            continue;
        if (process_open(&process, (int)pid, error) && fits(&process, wanted, listed) &&
            (!count++ || process_age_ns(&process) < process_age_ns(found))) {
            process_close(found);
            *found = process;
        } else {
            process_close(&process);
        }
    }
    closedir(folder);
    return count;
}

static bool find_by_name(struct process *found, const char *word, struct error *error)
{
    struct buffer listed = {0};
    int count = find_youngest(found, is_named, word, &listed, error);
    if (count > 1)
        error_set(error, "'%.100s' fits %d JVMs; give the pid of one: %s", word, count, buffer_text(&listed));
    else if (!count)
        diagnose_no_such_name(word, error);
    buffer_free(&listed);
    return count == 1;
}

/* A pid would otherwise mean one process in /proc, and another to the rest of the kernel. */
static bool is_our_proc(void)
{
    char link[16] = "";
    uint64_t pid;
    if (readlink("/proc/self", link, sizeof link - 1) < 0)
        return access("/proc/1", F_OK) != 0; /* none is mounted, which process_open says */
    return units_parse_count(link, &pid) && pid == (uint64_t)getpid();
}

bool target_find(struct process *process, const char *word, struct error *error)
{
    uint64_t pid;
    process->folder = -1;
    if (!is_our_proc())
        return error_set(error, "/proc shows another pid namespace than kiln's; mount its own, as unshare "
                                "--mount-proc does");
    if (!units_parse_count(word, &pid))
        return find_by_name(process, word, error);
    if (pid > INT_MAX)
        return error_set(error, "there is no process %.100s; jps lists the running JVMs", word);
    if (!process_open(process, (int)pid, error))
        return false;
    if (process->group_leader != process->pid)
        return error_set(error, "%d is a thread; give the pid of its process, %d", process->pid,
                         process->group_leader);
    if (geteuid() && process->uid != geteuid())
        return diagnose_wrong_user(process, error);
    return true;
}

bool target_describe(struct target_likeness *likeness, const struct process *jvm, struct error *error)
{
    *likeness = (struct target_likeness){.uid = jvm->uid, .since_ns = monotonic_ns()};
    return process_read(jvm, "cmdline", &likeness->command) ||
           error_errno(error, "cannot read the command of process %d", jvm->pid);
}

static bool is_like(const struct process *process, const void *wanted, struct buffer *unused)
{
    const struct target_likeness *likeness = wanted;
    struct buffer command = {0};
    (void)unused;
    bool is = process->uid == likeness->uid && process->threads > 1 &&
              process_age_ns(process) < monotonic_ns() - likeness->since_ns &&
              process_read(process, "cmdline", &command) && command.size == likeness->command.size &&
              !memcmp(buffer_text(&command), likeness->command.data, command.size);
    buffer_free(&command);
    return is;
}

bool target_find_like(struct process *process, const struct target_likeness *likeness, struct error *error)
{
    process->folder = -1;
    return find_youngest(process, is_like, likeness, NULL, error) > 0 ||
           error_set(error, "none has started with the same user and command");
}
