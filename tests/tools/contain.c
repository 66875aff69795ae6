/* contain [OPTIONS] FOLDER COMMAND...: runs it in new pid, mount and network namespaces, as a container's
 * runtime does, after printing "pid N" on stderr. The root is a read-only tmpfs, made at FOLDER, that holds
 * only /proc and what the options add.
 *
 *   -r PATH=SOURCE a file or folder of the host, read-only
 *   -t PATH        a tmpfs; -n PATH, one that is mounted noexec
 *   -l PATH=TARGET a link
 *   -u ID          the user and group inside
 *   -U ID          a user namespace whose ids begin at ID; without root, it has just the caller's
 *   -c MASK        the capabilities that root keeps
 *   -j PID         that process's pid namespace, and not a new one */
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define MUST(call) must((call) >= 0, #call)

static struct part {
    int kind, source;
    char *path, *other; /* the source or the target */
} parts[64];
static int part_count, joined;
static long user, first_id = -1;
static unsigned long long capabilities = ~0ULL;

static void must(bool ok, const char *what)
{
    if (!ok) {
        perror(what);
        _exit(125);
    }
}

__attribute__((format(printf, 3, 4))) static void tell_kernel(int pid, const char *name, const char *format,
                                                              ...)
{
    char path[64];
    va_list arguments;
    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    va_start(arguments, format);
    must(fd >= 0 && vdprintf(fd, format, arguments) > 0, path);
    va_end(arguments);
    close(fd);
}

static void map_ids(int child)
{
    if (geteuid()) {
        tell_kernel(child, "setgroups", "deny");
        tell_kernel(child, "uid_map", "%ld %u 1", user, geteuid());
        tell_kernel(child, "gid_map", "%ld %u 1", user, getegid());
    } else {
        tell_kernel(child, "uid_map", "0 %ld 65536", first_id);
        tell_kernel(child, "gid_map", "0 %ld 65536", first_id);
    }
}

static void make_parents(const char *path)
{
    char folder[PATH_MAX];
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(folder, sizeof folder, "%.*s", (int)(slash - path), path);
        mkdir(folder, 0755);
    }
}

static void bind_part(const struct part *part, const char *here)
{
    char source[32];
    struct stat status;
    struct statvfs flags;
    snprintf(source, sizeof source, "/proc/self/fd/%d", part->source);
    MUST(fstat(part->source, &status));
    if (access(here, F_OK))
        MUST(S_ISDIR(status.st_mode) ? mkdir(here, 0755) : mknod(here, S_IFREG | 0644, 0));
    MUST(mount(source, here, NULL, MS_BIND | MS_REC, NULL));
    MUST(statvfs(here, &flags));
    unsigned long locked = flags.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    MUST(mount(NULL, here, NULL, MS_BIND | MS_REMOUNT | MS_RDONLY | locked, NULL));
}

static void add_part(const struct part *part)
{
    const char *here = part->path + 1;
    make_parents(here);
    if (part->kind == 'l') {
        MUST(symlink(part->other, here));
    } else if (part->source >= 0) {
        bind_part(part, here);
    } else {
        MUST(mkdir(here, 0755));
        MUST(mount("tmpfs", here, "tmpfs", part->kind == 'n' ? MS_NOEXEC : 0, "mode=1777"));
    }
}

static void become(long id)
{
    must(!setgroups(0, NULL) || errno == EPERM, "setgroups");
    MUST(setgid((gid_t)id));
    MUST(setuid((uid_t)id));
}

static void build_root(const char *folder, bool by_root)
{
    umask(022);
    MUST(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
    for (int i = 0; i < part_count; i++)
        if (parts[i].kind == 'r')
            must((parts[i].source = open(parts[i].other, O_PATH | O_CLOEXEC)) >= 0, parts[i].path);
    char owner[48];
    snprintf(owner, sizeof owner, "mode=755,uid=%ld,gid=%ld", by_root ? 0 : user, by_root ? 0 : user);
    MUST(mount("tmpfs", folder, "tmpfs", 0, owner));
    MUST(chdir(folder));
    if (by_root)
        become(0);
    for (int i = 0; i < part_count; i++)
        add_part(&parts[i]);
    if (!mkdir("proc", 0755))
        MUST(mount("proc", "proc", "proc", MS_NOSUID | MS_NODEV | MS_NOEXEC, NULL));
    MUST(syscall(SYS_pivot_root, ".", "."));
    MUST(umount2(".", MNT_DETACH));
    MUST(chdir("/"));
    MUST(mount(NULL, "/", NULL, MS_BIND | MS_REMOUNT | MS_RDONLY, NULL));
}

static struct part part_of(int kind, char *value)
{
    char *path = strsep(&value, "=");
    must(value || kind == 't' || kind == 'n', "usage");
    return (struct part){kind, -1, path, value};
}

static void parse(int argc, char **argv)
{
    for (int option; (option = getopt(argc, argv, "+r:w:t:n:l:u:U:c:j:")) >= 0;) {
        must(option != '?' && part_count < (int)(sizeof parts / sizeof *parts), "usage");
        if (option == 'u')
            user = strtol(optarg, NULL, 0);
        else if (option == 'U')
            first_id = strtol(optarg, NULL, 0);
        else if (option == 'c')
            capabilities = strtoull(optarg, NULL, 0);
        else if (option == 'j')
            joined = (int)strtol(optarg, NULL, 0);
        else
            parts[part_count++] = part_of(option, optarg);
    }
    must(argc - optind >= 2, "usage");
}

int main(int argc, char **argv)
{
    char path[32], byte;
    int go[2], status;
    bool by_root = !geteuid();
    parse(argc, argv);
    snprintf(path, sizeof path, "/proc/%d/ns/pid", joined);
    if (joined)
        MUST(setns(open(path, O_RDONLY | O_CLOEXEC), CLONE_NEWPID));
    MUST(pipe2(go, O_CLOEXEC));
    long spaces =
        CLONE_NEWNS | CLONE_NEWNET | (joined ? 0 : CLONE_NEWPID) | (first_id < 0 ? 0 : CLONE_NEWUSER);
    int child = (int)syscall(SYS_clone, spaces | SIGCHLD, 0L, 0L, 0L, 0L);
    must(child >= 0, "new namespaces");
    if (!child) {
        close(go[1]);
        must(read(go[0], &byte, 1) == 1, "the parent");
        build_root(argv[optind], by_root);
        for (int capability = 0; capability < 64; capability++)
            if (!(capabilities >> capability & 1))
                prctl(PR_CAPBSET_DROP, capability);
        become(user);
        MUST(execv(argv[optind + 1], argv + optind + 1));
    }
    if (first_id >= 0)
        map_ids(child);
    dprintf(STDERR_FILENO, "pid %d\n", child);
    MUST(write(go[1], "", 1));
    MUST(waitpid(child, &status, 0));
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
