/* Include agent/arch/calls.h, not this. */
#pragma once

#include <elf.h>

enum {
    RELOCATION_CALL = R_AARCH64_JUMP_SLOT,
    RELOCATION_ADDRESS = R_AARCH64_GLOB_DAT,
    RELOCATION_DATA = R_AARCH64_ABS64,
};

static inline uintptr_t arch_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

#define ARCH_CALL(function) \
    ((struct native_call){(uintptr_t)(function), arch_code_address((uintptr_t)__builtin_return_address(0)), \
                          (uintptr_t)__builtin_dwarf_cfa(), *(const uintptr_t *)__builtin_frame_address(0)})

static inline struct machine arch_machine_at(const struct native_call *call)
{
    return (struct machine){.pc = call->function,
                            .registers[REG_SP] = call->caller_sp,
                            .registers[REG_LINK] = call->return_pc,
                            .registers[REG_FP] = call->caller_fp};
}

/* Where branch targets are checked, `hint 34` marks one, and a jump may enter a function only through x16. */
/* clang-format off */
#define ARCH_FORWARDER(name, before, number) \
    __asm__(".pushsection .text\n.balign 4\n.globl " #name "\n.hidden " #name "\n.type " #name ", %function\n" \
            #name ":\n.cfi_startproc\nhint 34\n" \
            "stp x29, x30, [sp, -32]!\n.cfi_def_cfa_offset 32\n.cfi_offset 29, -32\n.cfi_offset 30, -24\n" \
            "mov x29, sp\nstp x0, x1, [sp, 16]\n" \
            "mov w2, " #number "\nbl " #before "\nmov x16, x0\n" \
            "ldp x0, x1, [sp, 16]\n" \
            "ldp x29, x30, [sp], 32\n.cfi_restore 29\n.cfi_restore 30\n.cfi_def_cfa_offset 0\n" \
            "br x16\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection"); \
    void name(void);
/* clang-format on */
