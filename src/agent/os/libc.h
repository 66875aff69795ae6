/* A release build meets its C library only when it is loaded. */
#pragma once

#include <stdbool.h>

extern const char *glibc_version(void) __asm__("gnu_get_libc_version") __attribute__((weak));

/* Signal-safe. */
static inline bool libc_is_glibc(void)
{
    return glibc_version;
}
