#include "agent/arch/context.h"

#include "agent/arch/peek_table.h"
#include "agent/arch/x86_64_decode.h"

#include <errno.h>

void context_read(const ucontext_t *context, struct machine *machine)
{
    static const uint8_t slots[ARCH_REGISTERS] = {REG_RAX, REG_RCX, REG_RDX, REG_RBX, REG_RSP, REG_RBP,
                                                  REG_RSI, REG_RDI, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                  REG_R12, REG_R13, REG_R14, REG_R15};
    const greg_t *saved = context->uc_mcontext.gregs;
    machine->pc = (uintptr_t)saved[REG_RIP];
    for (int i = 0; i < ARCH_REGISTERS; i++)
        machine->registers[i] = (uintptr_t)saved[slots[i]];
}

void context_write(ucontext_t *context, const struct machine *machine)
{
    greg_t *saved = context->uc_mcontext.gregs;
    saved[REG_RIP] = (greg_t)machine->pc;
    saved[REG_RSP] = (greg_t)machine->registers[REG_SP];
    saved[REG_RBP] = (greg_t)machine->registers[REG_FP];
}

bool context_recover_peek(ucontext_t *context)
{
    greg_t *saved = context->uc_mcontext.gregs;
    uintptr_t resume = peek_resume((uintptr_t)saved[REG_RIP]);
    if (resume) {
        saved[REG_RIP] = (greg_t)resume;
        saved[REG_RAX] = 0;
    }
    return resume;
}

enum {
    SYSCALL = 0x050f,
    SYSCALL_SIZE = 2
};

/* Whether the code from `at` up to `end` only loads registers other than rax. */
static bool keeps_rax(uintptr_t at, uintptr_t end)
{
    enum {
        MOV_TO_RM = 0x89,
        MOV_TO_REG = 0x8b,
        LEA = 0x8d,
        MOV_IMMEDIATE = 0xb8
    };
    struct x86_instruction next;
    for (; at < end && x86_decode(at, &next); at += next.length) {
        unsigned target = next.opcode == MOV_TO_RM                          ? next.rm
                          : next.opcode == MOV_TO_REG || next.opcode == LEA ? next.reg
                          : (next.opcode & ~7) == MOV_IMMEDIATE             ? next.embedded
                                                                            : X86_RAX;
        if (target == X86_RAX)
            return false;
    }
    return at == end;
}

/* The kernel does not hand over the call's number: it is in the `mov eax, N` or `xor eax, eax` before. */
static bool find_number(uintptr_t call, long *number)
{
    enum {
        MOV_EAX = 0xb8,
        MOV_SIZE = 5,
        XOR_EAX = 0xc031,
        XOR_SIZE = 2,
        REX = 0x40,
        SEARCH = 24,
        MOST_CALLS = 1024
    };
    for (uintptr_t at = call - XOR_SIZE; at >= call - SEARCH; at--) {
        bool clears = peek16(at) == XOR_EAX;
        *number = clears ? 0 : peek32(at + 1);
        bool prefixed = (peek8(at - 1) & 0xf1) == (REX | 1); /* then it may be about r8 */
        if ((clears || (peek8(at) == MOV_EAX && *number < MOST_CALLS)) && !prefixed &&
            keeps_rax(at + (clears ? XOR_SIZE : MOV_SIZE), call))
            return true;
    }
    return false;
}

bool context_interrupted_call(const ucontext_t *context, struct system_call *call)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    uintptr_t at = (uintptr_t)saved[REG_RIP] - SYSCALL_SIZE;
    if (saved[REG_RAX] != -EINTR || peek16(at) != SYSCALL)
        return false;
    static const uint8_t slots[] = {REG_RDI, REG_RSI, REG_RDX, REG_R10, REG_R8, REG_R9};
    for (size_t i = 0; i < sizeof slots; i++)
        call->arguments[i] = (uintptr_t)saved[slots[i]];
    return find_number(at, &call->number);
}

/* The instruction leaves the address after it in rcx. */
bool context_broke_wait(const ucontext_t *context)
{
    const greg_t *saved = context->uc_mcontext.gregs;
    return saved[REG_RCX] == saved[REG_RIP] + SYSCALL_SIZE ||
           (saved[REG_RCX] == saved[REG_RIP] && saved[REG_RAX] == -EINTR);
}

void context_repeat_call(ucontext_t *context, const struct system_call *call)
{
    context->uc_mcontext.gregs[REG_RAX] = call->number;
    context->uc_mcontext.gregs[REG_RIP] -= SYSCALL_SIZE;
}

void context_finish_call(ucontext_t *context, long result)
{
    context->uc_mcontext.gregs[REG_RAX] = result;
}
