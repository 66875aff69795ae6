#include "cli/lender.h"

#include "base/clock.h"
#include "cli/attach/thread_ids.h"
#include "cli/child.h"
#include "cli/signals.h"
#include "options/perf_lookup.h"
#include "options/perf_request.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/hw_breakpoint.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* A child of the JVM may keep the socket open after its end. */
#define LOOK_PERIOD_NS (5 * NS_PER_S)

struct lender {
    const struct sampling_options *options;
    struct process jvm; /* as it was when the user named it */
    struct thread_ids threads;
    struct perf_spec spec;
    struct perf_event_attr counter; /* a probe's points into `spec` */
    int socket;
};

static pid_t running;

static bool find_counter(struct lender *lender, struct error *error)
{
    const char *name = lender->options->perf_event;
    struct error cause;
    if (lender->options->cpu != CPU_COUNTER)
        return true;
    if (!perf_spec_parse(&lender->spec, name, error))
        return false;
    /* The kernel would look the path up for root, through whatever links the JVM has made. */
    if (lender->spec.form == PERF_UPROBE)
        return error_set(error, "--fdtransfer opens no uprobe; give -e the function's name instead");
    lender->counter.type = PERF_TYPE_BREAKPOINT;
    return lender->spec.form == PERF_BREAKPOINT ||
           perf_lookup(&lender->spec, PERF_SYSFS, &lender->counter, &cause) ||
           error_set(error, "cannot sample %s: %s", name, cause.text);
}

static bool shows_kernel(const struct lender *lender)
{
    return !lender->options->all_user && lender->options->cstack != CSTACK_NO;
}

/* Only the JVM knows a breakpoint's address, which must not be one of the kernel's. */
static bool place_breakpoint(struct perf_event_attr *attributes, const struct perf_want *want)
{
    attributes->bp_addr = want->address;
    attributes->bp_len = want->length;
    attributes->bp_type = want->access;
    attributes->exclude_kernel = want->access == HW_BREAKPOINT_X;
    return !((want->address | want->length) >> 56);
}

/* After the event is open, this shows that the id still meant that thread, and that it has not become a
 * program with more rights. The kernel takes the event away from one that does so later. */
static bool is_unchanged(const struct lender *lender, struct process *thread)
{
    struct error ignored;
    return process_refresh(thread, &ignored) && thread->uid == lender->jvm.uid &&
           thread->gid == lender->jvm.gid && !(thread->permitted & ~lender->jvm.permitted);
}

static int refuse(int cause)
{
    errno = cause;
    return -1;
}

static int open_event(struct lender *lender, const struct perf_want *want)
{
    struct perf_event_attr counter = lender->counter;
    struct perf_request request = {.what = lender->options->cpu == CPU_COUNTER ? &counter : NULL,
                                   .period = want->period,
                                   .all_user = want->all_user,
                                   .kernel_frames = want->kernel_frames && shows_kernel(lender),
                                   .on_one_cpu = want->on_one_cpu,
                                   .cpu = lender->options->target_cpu};
    struct process thread;
    if (counter.type == PERF_TYPE_BREAKPOINT && !place_breakpoint(&counter, want))
        return refuse(EINVAL);
    if (!thread_ids_open(&lender->threads, want->tid, &thread))
        return refuse(ESRCH);
    int fd = perf_request_open(thread.pid, &request), cause = errno;
    if (fd >= 0 && !is_unchanged(lender, &thread)) {
        close(fd);
        fd = -1;
        cause = ESRCH;
    }
    process_close(&thread);
    return fd >= 0 ? fd : refuse(cause);
}

/* The kernel shows its addresses to whoever reads a list that root has opened. */
static int open_wanted(struct lender *lender, const struct control_packet *packet)
{
    struct perf_want want;
    memcpy(&want, packet->payload, sizeof want);
    if (packet->kind == CONTROL_WANT_SYMBOLS && shows_kernel(lender))
        return open("/proc/kallsyms", O_RDONLY | O_CLOEXEC);
    return packet->kind == CONTROL_WANT_EVENT && packet->size == sizeof want ? open_event(lender, &want)
                                                                             : refuse(EINVAL);
}

static bool answer(struct lender *lender)
{
    struct control_packet packet;
    struct error ignored;
    if (!control_receive(lender->socket, &packet, &ignored))
        return false;
    if (packet.fd >= 0)
        close(packet.fd);
    int fd = open_wanted(lender, &packet);
    struct perf_loan loan = {fd < 0 ? errno : 0, lender->counter.type, lender->counter.config};
    bool sent = control_send(lender->socket, CONTROL_LOAN, &loan, sizeof loan, fd);
    if (fd >= 0)
        close(fd);
    return sent;
}

static void serve(struct lender *lender)
{
    struct error ignored;
    struct process jvm = lender->jvm;
    struct pollfd socket = {lender->socket, POLLIN, 0};
    signals_release();
    child_leave_all((const int[]){lender->socket, jvm.folder}, 2);
    while (poll_until(&socket, 1, monotonic_ns() + LOOK_PERIOD_NS) ? answer(lender)
                                                                   : process_refresh(&jvm, &ignored))
        continue;
}

static bool start(struct lender *lender, int control, struct error *error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends))
        return error_errno(error, "cannot make a socket for --fdtransfer");
    lender->socket = ends[0];
    if (!(running = child_start())) {
        serve(lender);
        _exit(0);
    }
    bool started = (running > 0 && control_send(control, CONTROL_LENDER, NULL, 0, ends[1])) ||
                   error_errno(error, "cannot start the process of --fdtransfer");
    close(ends[0]);
    close(ends[1]);
    return started;
}

bool lender_offer(struct exchange *exchange, const struct options *options, const struct process *jvm)
{
    struct lender lender = {.options = &options->sampling, .jvm = *jvm, .threads.process = jvm};
    lender_dismiss();
    if (!options->sampling.fdtransfer ||
        (find_counter(&lender, &exchange->error) && start(&lender, exchange->socket, &exchange->error)))
        return true;
    exchange->code = EXIT_USAGE;
    return false;
}

void lender_dismiss(void)
{
    if (running > 0 && !kill(running, SIGKILL))
        child_finish(running);
    running = 0;
}
