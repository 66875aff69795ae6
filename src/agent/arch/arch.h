/* The seam for the processor. Everything here is signal-safe.
 *
 * Each processor's header gives:
 *   ARCH_REGISTERS and the REG_* numbers, which are the processor's own, not DWARF's;
 *   arch_register_of_dwarf;
 *   peek8, peek16, peek32 and peek64: loads that give 0 where the memory cannot be read, once
 *   faults_install has run (os/faults.h). */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__x86_64__)
#include "agent/arch/x86_64.h"
#else
#error "kiln's agent supports only x86-64"
#endif

/* A value in terms of the registers at some pc: base + offset, or with `load` the word stored there. */
struct place {
    int32_t offset;
    uint8_t base; /* a register, or one of the two below */
    bool load;
    int16_t after; /* added last */
};

enum {
    BASE_CALLER_SP = ARCH_REGISTERS, /* the value of the rule's own `sp`: DWARF's CFA */
    BASE_UNKNOWN,
};

/* Where the caller's registers are. */
struct unwind_rule {
    struct place sp, pc, fp;
};
