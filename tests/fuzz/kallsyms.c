#include "agent/native/kallsyms.h"
#include "base/io.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    int fd = memfd_create("kallsyms", MFD_CLOEXEC);
    if (fd < 0 || !write_all(fd, data, size))
        abort();
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct kallsyms *kallsyms = kallsyms_read(path, -1);
    struct buffer name = {0};
    for (uint64_t pc = 1; kallsyms && pc; pc <<= 4)
        kallsyms_find(kallsyms, pc, &name);
    buffer_free(&name);
    kallsyms_destroy(kallsyms);
    close(fd);
    return 0;
}
