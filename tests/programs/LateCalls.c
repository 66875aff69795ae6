// cflags: -fno-builtin -fno-optimize-sibling-calls -Wl,-z,lazy
/* NativeCalls.c opens this. */
#include <stdlib.h>

void *late_allocate(size_t size)
{
    return malloc(size);
}

void late_release(void *block)
{
    free(block);
}
