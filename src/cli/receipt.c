#include "cli/receipt.h"

#include "base/util.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static int open_socket(const struct process *jvm, bool as_owner)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    /* The containers of a pod share these names, and each may have a JVM with the same pid. */
    struct stat pids = {0};
    process_stat_entry(jvm, "ns/pid", &pids);
    int length = snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "kiln-owner-%ju-%d",
                          (uintmax_t)pids.st_ino, jvm->inner_pid);
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (as_owner ? !bind(fd, (struct sockaddr *)&address, size) && !listen(fd, SOMAXCONN)
                            : !connect(fd, (struct sockaddr *)&address, size)))
        return fd;
    close(fd);
    return -1;
}

/* Gives `fd`, or closes it and gives -1. */
static int if_trusted(int fd, uid_t jvm_user)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (fd < 0 || (!getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) &&
                   (!peer.uid || peer.uid == jvm_user || peer.uid == geteuid())))
        return fd;
    close(fd);
    return -1;
}

void receipt_offer(struct receipt *receipt, const struct process *jvm)
{
    *receipt =
        (struct receipt){.listener = jvm ? open_socket(jvm, true) : -1, .jvm_user = jvm ? jvm->uid : 0};
}

void receipt_gather(struct receipt *receipt)
{
    if (receipt->listener < 0)
        return;
    /* Shut first, so that the queue has an end. */
    shutdown(receipt->listener, SHUT_RDWR);
    for (int fd; receipt->count < COUNT_OF(receipt->stoppers) &&
                 (fd = accept4(receipt->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0;)
        if (if_trusted(fd, receipt->jvm_user) >= 0)
            receipt->stoppers[receipt->count++] = fd;
    close(receipt->listener);
    receipt->listener = -1;
}

void receipt_send(struct receipt *receipt, enum exit_code code, const struct error *error)
{
    char payload[1 + sizeof error->text];
    int size = snprintf(payload, sizeof payload, "%c%s", code, code ? error->text : "");
    while (receipt->count) {
        int fd = receipt->stoppers[--receipt->count];
        control_send(fd, CONTROL_RESULT, payload, (size_t)size, -1);
        close(fd);
    }
}

int receipt_ask(const struct process *jvm)
{
    return if_trusted(open_socket(jvm, false), jvm->uid);
}
