/* What a session under --fdtransfer borrows from the command: perf events, and the kernel's symbols. */
#pragma once

#include "options/perf_request.h"

/* Takes the socket of CONTROL_LENDER, or -1 where there is none. */
void loans_begin(int socket);
/* Ends the lender too. What was borrowed stays open, except for the symbols. */
void loans_end(void);
bool loans_offered(void);

/* Sets what the event counts, as the command found it. Not for a breakpoint, which is found here. */
void loans_describe(struct perf_event_attr *attributes);
/* A descriptor of /proc/kallsyms, good until loans_end; or -1. */
int loans_kernel_symbols(void);

/* As perf_request_open. From any thread: a lender that stalls holds up one of them, briefly, and is passed
 * over until it answers. */
int loans_borrow_event(int tid, const struct perf_request *request);
/* Whether it has ever failed to answer. */
bool loans_lapsed(void);
