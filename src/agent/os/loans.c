#include "agent/os/loans.h"

#include "agent/os/claims.h"
#include "base/clock.h"
#include "options/control.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

/* For the thread that starts the session, and for any other, which may be the application's. */
#define STARTER_PATIENCE_NS (2 * NS_PER_S)
#define PATIENCE_NS (100 * NS_PER_MS)

static struct {
    pthread_mutex_t lock; /* of the socket and what follows it */
    pthread_t starter;
    struct perf_loan event;
    int symbols;
    atomic_bool lapsed;

    int socket;
    bool awaited; /* an answer is overdue */
} loans = {.lock = PTHREAD_MUTEX_INITIALIZER, .socket = -1, .symbols = -1};

/* Too large for the stack of an application's thread. */
static struct control_packet packet;

/* Leaves the answer in `packet`. */
static bool await_answer(uint64_t patience_ns)
{
    struct error ignored;
    struct pollfd socket = {loans.socket, POLLIN, 0};
    for (uint64_t now = monotonic_ns(), deadline = now + patience_ns;;) {
        struct timespec left = timespec_of(deadline - now);
        if (ppoll(&socket, 1, &left, NULL) > 0)
            break;
        if ((now = monotonic_ns()) >= deadline) {
            errno = ETIMEDOUT;
            return false;
        }
    }
    loans.awaited = false;
    return control_receive(loans.socket, &packet, &ignored);
}

static bool exchange(enum control_kind kind, const struct perf_want *want)
{
    if (loans.awaited) {
        if (!await_answer(0))
            return false;
        if (packet.fd >= 0)
            close(packet.fd);
    }
    loans.awaited = control_send(loans.socket, kind, want, sizeof *want, -1);
    return loans.awaited &&
           await_answer(pthread_equal(pthread_self(), loans.starter) ? STARTER_PATIENCE_NS : PATIENCE_NS);
}

/* Gives the descriptor, or -1 with errno. */
static int ask(enum control_kind kind, const struct perf_want *want, struct perf_loan *loan)
{
    pthread_mutex_lock(&loans.lock);
    bool answered = exchange(kind, want);
    int fd = answered ? packet.fd : -1;
    *loan = (struct perf_loan){.cause = errno == ECONNRESET ? EPIPE : errno};
    if (answered)
        memcpy(loan, packet.payload, sizeof *loan);
    else if (loan->cause != EMFILE)
        loans.lapsed = true;
    pthread_mutex_unlock(&loans.lock);
    errno = loan->cause;
    return fd;
}

void loans_begin(int socket)
{
    if (socket < 0)
        return;
    claim_descriptor(socket);
    loans.socket = socket;
    loans.starter = pthread_self();
    loans.awaited = false;
    loans.symbols = ask(CONTROL_WANT_SYMBOLS, &(struct perf_want){0}, &loans.event);
    if (loans.symbols >= 0)
        claim_descriptor(loans.symbols);
}

void loans_end(void)
{
    if (loans.socket >= 0)
        close(loans.socket);
    if (loans.symbols >= 0)
        close(loans.symbols);
    loans.socket = loans.symbols = -1;
    loans.lapsed = false;
}

bool loans_offered(void)
{
    return loans.socket >= 0;
}

void loans_describe(struct perf_event_attr *attributes)
{
    *attributes = (struct perf_event_attr){.type = loans.event.type, .config = loans.event.config};
}

int loans_kernel_symbols(void)
{
    return loans.symbols;
}

int loans_borrow_event(int tid, const struct perf_request *request)
{
    struct perf_loan loan;
    struct perf_want want = {.period = request->period,
                             .tid = tid,
                             .all_user = request->all_user,
                             .kernel_frames = request->kernel_frames,
                             .on_one_cpu = request->on_one_cpu};
    if (request->what && request->what->type == PERF_TYPE_BREAKPOINT) {
        want.address = request->what->bp_addr;
        want.length = request->what->bp_len;
        want.access = request->what->bp_type;
    }
    return ask(CONTROL_WANT_EVENT, &want, &loan);
}

bool loans_lapsed(void)
{
    return loans.lapsed;
}
