#include "cli/attach/loaded.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define SONAME "libkiln.so"

/* glibc goes by the SONAME, and musl by the file, which the agent keeps open (agent/entry_musl.c). */
const char *loaded_agent_name(const struct process *process, const struct process_maps *maps,
                              char room[LOADED_NAME_SIZE])
{
    const char *name = SONAME;
    int fd = maps->musl ? process_open_entry(process, "fd", O_RDONLY | O_DIRECTORY) : -1;
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && name != room && (entry = readdir(folder));) {
        char path[PATH_MAX] = "";
        if (readlinkat(fd, entry->d_name, path, sizeof path - 1) > 0 &&
            !strncmp(basename(path), SONAME, strlen(SONAME))) {
            snprintf(room, LOADED_NAME_SIZE, "/proc/self/fd/%.10s", entry->d_name);
            name = room;
        }
    }
    if (folder)
        closedir(folder);
    else if (fd >= 0)
        close(fd);
    return name;
}
