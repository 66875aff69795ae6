#include "cli/staging.h"

#include "base/clock.h"
#include "base/io.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/un.h>
#include <unistd.h>

#define LIBRARY_NAME "libkiln.so"
#define CONTROL_NAME "control"

/* In library.S. */
extern const char embedded_library[];
extern const uint64_t embedded_library_size;

static const char *const parents[] = {"/tmp", "/dev/shm", "/var/tmp"};

static bool write_library(const struct staging *staging)
{
    int fd = openat(staging->folder, LIBRARY_NAME, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0555);
    if (fd < 0)
        return false;
    bool written = write_all(fd, embedded_library, embedded_library_size);
    return !close(fd) && written;
}

static bool start_listening(struct staging *staging)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/" CONTROL_NAME, staging->folder);
    staging->listener = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    return staging->listener >= 0 && !bind(staging->listener, (struct sockaddr *)&address, sizeof address) &&
           !listen(staging->listener, 8);
}

/* The folder's mode decides who gets in; the umask must not. */
static bool fill(struct staging *staging, bool with_library, mode_t mode)
{
    uint64_t random;
    if (getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        random = monotonic_ns();
    snprintf(staging->name, sizeof staging->name, "kiln-%012" PRIx64, random & 0xffffffffffff);
    mode_t mask = umask(0);
    if (!mkdirat(staging->parent, staging->name, mode))
        staging->folder =
            openat(staging->parent, staging->name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    bool ok = staging->folder >= 0 && (!with_library || write_library(staging)) && start_listening(staging);
    umask(mask);
    return ok;
}

/* Gives what is in the way, or NULL. */
static const char *try_parent(struct staging *staging, const struct process *process, const char *parent,
                              bool with_library, bool for_anyone)
{
    struct statvfs mount;
    struct error ignored;
    staging->parent = process_open_path(process, parent, O_PATH | O_DIRECTORY);
    if (staging->parent < 0)
        return strerror(errno);
    if (with_library && !fstatvfs(staging->parent, &mount) && mount.f_flag & ST_NOEXEC)
        return "mounted noexec";
    bool ok = process_become_user(process, &ignored) && fill(staging, with_library, for_anyone ? 0711 : 0700);
    process_leave_user();
    if (!ok)
        return strerror(errno);
    snprintf(staging->control, sizeof staging->control, "%s/%s/" CONTROL_NAME, parent, staging->name);
    if (with_library)
        snprintf(staging->library, sizeof staging->library, "%s/%s/" LIBRARY_NAME, parent, staging->name);
    return NULL;
}

bool staging_create(struct staging *staging, const struct process *process, bool with_library,
                    bool for_anyone, struct error *error)
{
    struct error obstacles = {""};
    *staging = STAGING_NONE;
    for (size_t i = 0; i < COUNT_OF(parents); i++) {
        const char *obstacle = try_parent(staging, process, parents[i], with_library, for_anyone);
        if (!obstacle)
            return true;
        error_set(&obstacles, "%s%s%s: %s", obstacles.text, i ? ", " : "", parents[i], obstacle);
        staging_remove(staging, KEEP_NOTHING);
    }
    return error_set(error, "the JVM has no folder for kiln's agent (%s); make one of them usable%s",
                     obstacles.text, with_library ? ", or give --libpath" : "");
}

int staging_accept(const struct staging *staging, int *pid)
{
    int fd = accept4(staging->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    struct ucred peer = {0};
    socklen_t size = sizeof peer;
    if (fd >= 0)
        getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
    *pid = peer.pid;
    return fd;
}

void staging_stop_listening(struct staging *staging)
{
    if (staging->listener < 0)
        return;
    unlinkat(staging->folder, CONTROL_NAME, 0);
    close(staging->listener);
    staging->listener = -1;
}

void staging_remove(struct staging *staging, enum staging_keep keep)
{
    staging_stop_listening(staging);
    if (staging->folder >= 0) {
        if (keep != KEEP_LIBRARY)
            unlinkat(staging->folder, LIBRARY_NAME, 0);
        if (keep == KEEP_NOTHING)
            unlinkat(staging->parent, staging->name, AT_REMOVEDIR);
        close(staging->folder);
    }
    if (staging->parent >= 0)
        close(staging->parent);
    *staging = STAGING_NONE;
}
