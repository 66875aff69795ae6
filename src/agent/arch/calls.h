/* The seam for standing between a library and a function that it calls. Each processor's header gives:
 *   RELOCATION_CALL, RELOCATION_ADDRESS and RELOCATION_DATA, which fill a slot that the linkage table jumps
 *   through, a slot of the offset table, and a pointer among the data;
 *   arch_thread_pointer, which no two running threads share;
 *   ARCH_CALL(function), the struct native_call that the enclosing function's caller would have made of that;
 *   arch_machine_at, the registers at the first instruction of such a call;
 *   ARCH_FORWARDER(name, before, number), which defines a function of two arguments. It calls
 *   `before(first, second, number)` and jumps to what that returns, which sees the caller as its own. */
#pragma once

#include "agent/arch/context.h"

struct native_call {
    uintptr_t function, return_pc, caller_sp, caller_fp;
};

#if defined(__x86_64__)
#include "agent/arch/x86_64_calls.h"
#else
#include "agent/arch/aarch64_calls.h"
#endif
