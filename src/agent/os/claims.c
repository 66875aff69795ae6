#include "agent/os/claims.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <unistd.h>

static atomic_int lowest;

void claim_descriptor(int fd)
{
    fcntl(fd, F_SETSIG, CLAIM_SIGNAL);
}

void claims_avoid_below(int end)
{
    lowest = end;
}

int descriptor_move_up(int fd)
{
    int moved = fd >= 0 && fd < lowest ? fcntl(fd, F_DUPFD_CLOEXEC, lowest) : -1;
    if (moved < 0)
        return fd;
    close(fd);
    return moved;
}
