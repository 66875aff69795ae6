#include "cli/fleet.h"

#include "base/buffer.h"
#include "commands/messages.h"

#include <errno.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

#define PROGRAM "kiln-fleet"

bool fleet_exec(char *const *argv, struct error *error)
{
    char path[PATH_MAX + sizeof PROGRAM] = "";
    struct buffer words = {0};
    buffer_append(&words, &(const char *){PROGRAM}, sizeof(char *));
    for (size_t i = 0; !i || argv[i - 1]; i++)
        buffer_append(&words, &argv[i], sizeof(char *));
    if (words.failed)
        return error_set(error, "out of memory");
    errno = ENOENT;
    if (readlink("/proc/self/exe", path, PATH_MAX - 1) > 0 && strrchr(path, '/')) {
        memcpy(strrchr(path, '/') + 1, PROGRAM, sizeof PROGRAM);
        execv(path, (char **)words.data);
    }
    if (errno == ENOENT)
        execvp(PROGRAM, (char **)words.data);
    if (errno == ENOENT)
        error_set(error,
                  "stores and servers need " PROGRAM
                  ", which is not beside kiln or on PATH; install a package of kiln, or run make fleet");
    else
        error_errno(error, "cannot run " PROGRAM);
    buffer_free(&words);
    return false;
}

int fleet_main(int argc, char **argv)
{
    struct error error;
    (void)argc;
    fleet_exec(argv, &error);
    return message_fail(EXIT_USAGE, &error);
}
