/* A signal's machine context. Signal-safe. */
#pragma once

#include "agent/arch/arch.h"

#include <ucontext.h>

struct machine {
    uintptr_t pc;
    uintptr_t registers[ARCH_REGISTERS];
};

void context_read(const ucontext_t *context, struct machine *machine);
/* Sets the pc, the sp and the frame pointer. */
void context_write(ucontext_t *context, const struct machine *machine);
/* If the fault was a peek's, makes the context go on as if it had read 0. */
bool context_recover_peek(ucontext_t *context);
/* If our signal made a system call fail with EINTR, and doing it again is the same as having begun it a
 * moment later, makes the context do it again. */
void context_restart_syscall(ucontext_t *context);
