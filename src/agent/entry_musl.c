/* musl knows a loaded library only by its file, which the command deletes. So the agent keeps that open, and
 * later commands name the descriptor (cli/attach/loaded.c). */
#include "agent/os/libc.h"

#include <dlfcn.h>
#include <fcntl.h>

__attribute__((constructor)) static void keep_own_file(void)
{
    static const char inside;
    Dl_info library;
    if (!libc_is_glibc() && dladdr(&inside, &library))
        open(library.dli_fname, O_PATH | O_CLOEXEC);
}
