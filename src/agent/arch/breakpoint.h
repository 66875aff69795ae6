/* A breakpoint on a function's first instruction, and how a thread gets past it while it stays in place.
 * Signal-safe. */
#pragma once

#include "agent/arch/context.h"

#include <signal.h>

enum {
    BREAKPOINT_MOST_BYTES = 16,
    BREAKPOINT_DETOUR_BYTES = 32,
    BREAKPOINT_ARGUMENTS = 6,
};

/* As many bytes as the processor replaces in one step, whatever other threads are running. */
extern const uint8_t breakpoint_code[];
extern const size_t breakpoint_size;

/* The instruction that a breakpoint covers. */
struct displaced {
    uint8_t bytes[BREAKPOINT_MOST_BYTES];
    uint8_t length;
    bool needs_detour; /* it is not one of those that breakpoint_pass does by itself */
    int8_t pushed;     /* the register that it pushes, or -1 */
    uintptr_t next;    /* where the thread goes on */
};

/* False for an instruction that cannot run anywhere else. */
bool breakpoint_displace(uintptr_t function, struct displaced *displaced);
/* Writes code at `detour` that does what the instruction does, and goes on after it. False if that address is
 * too far from the function. */
bool breakpoint_write_detour(uintptr_t function, struct displaced *displaced, uint8_t *detour);

/* The address of the breakpoint that raised this SIGTRAP, or 0 if none did. */
uintptr_t breakpoint_address(const siginfo_t *info, const ucontext_t *context);
/* Puts the thread back before the breakpoint. */
void breakpoint_rewind(ucontext_t *context, uintptr_t function);
/* From there, takes it past the instruction. */
void breakpoint_pass(ucontext_t *context, const struct displaced *displaced);
/* The integer and pointer arguments, at a function's entry. */
void breakpoint_arguments(const struct machine *machine, uintptr_t arguments[BREAKPOINT_ARGUMENTS]);
