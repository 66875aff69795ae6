/* Include agent/arch/calls.h, not this. */
#pragma once

#include <elf.h>

enum {
    RELOCATION_CALL = R_X86_64_JUMP_SLOT,
    RELOCATION_ADDRESS = R_X86_64_GLOB_DAT,
    RELOCATION_DATA = R_X86_64_64,
};

static inline uintptr_t arch_thread_pointer(void)
{
    uintptr_t pointer;
    __asm__("movq %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

#define ARCH_CALL(function) \
    ((struct native_call){(uintptr_t)(function), (uintptr_t)__builtin_return_address(0), \
                          (uintptr_t)__builtin_frame_address(0) + FP_CALLER_SP, \
                          *(const uintptr_t *)__builtin_frame_address(0)})

static inline struct machine arch_machine_at(const struct native_call *call)
{
    return (struct machine){.pc = call->function,
                            .registers[REG_SP] = call->caller_sp - sizeof call->return_pc,
                            .registers[REG_FP] = call->caller_fp};
}

/* clang-format off */
#define ARCH_FORWARDER(name, before, number) \
    __asm__(".pushsection .text\n.globl " #name "\n.hidden " #name "\n.type " #name ", @function\n" \
            #name ":\n.cfi_startproc\nendbr64\n" \
            "push %rdi\n.cfi_adjust_cfa_offset 8\n" \
            "push %rsi\n.cfi_adjust_cfa_offset 8\n" \
            "push %rdx\n.cfi_adjust_cfa_offset 8\n" \
            "mov $" #number ", %edx\ncall " #before "\n" \
            "pop %rdx\n.cfi_adjust_cfa_offset -8\n" \
            "pop %rsi\n.cfi_adjust_cfa_offset -8\n" \
            "pop %rdi\n.cfi_adjust_cfa_offset -8\n" \
            "jmp *%rax\n.cfi_endproc\n.size " #name ", . - " #name "\n.popsection"); \
    void name(void);
/* clang-format on */
