/* A mark on the descriptors that a session keeps open, by which preload/descriptors.c tells them from the
 * program's. It is the signal for asynchronous input, which none of them asks for. */
#pragma once

#include <fcntl.h>

enum {
    CLAIM_SIGNAL = 63
};

/* Not for a copy of one of the program's descriptors, which would share the mark. */
static inline void claim_descriptor(int fd)
{
    fcntl(fd, F_SETSIG, CLAIM_SIGNAL);
}
