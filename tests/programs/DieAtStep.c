/* Preloaded: the process is killed just before the renaming or deletion of a file that DIE_AT_STEP counts. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static void take_step(void)
{
    static long steps;
    const char *last = getenv("DIE_AT_STEP");
    if (last && ++steps == strtol(last, NULL, 10))
        raise(SIGKILL);
}

__attribute__((visibility("default"))) int rename(const char *old, const char *new)
{
    take_step();
    return renameat(AT_FDCWD, old, AT_FDCWD, new);
}

__attribute__((visibility("default"))) int unlink(const char *name)
{
    take_step();
    return unlinkat(AT_FDCWD, name, 0);
}
