#include "agent/arch/context.h"

#include <errno.h>
#include <sys/syscall.h>

/* Each field is relative to its own address. */
struct peek_entry {
    int32_t load, resume;
};

/* The linker makes these for a section whose name is an identifier. */
extern const struct peek_entry peeks_begin[] __asm__("__start_kiln_peeks")
    __attribute__((visibility("hidden")));
extern const struct peek_entry peeks_end[] __asm__("__stop_kiln_peeks") __attribute__((visibility("hidden")));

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
    for (const struct peek_entry *entry = peeks_begin; entry < peeks_end; entry++) {
        if (saved[REG_RIP] == (greg_t)&entry->load + entry->load) {
            saved[REG_RIP] = (greg_t)&entry->resume + entry->resume;
            saved[REG_RAX] = 0;
            return true;
        }
    }
    return false;
}

/* We signal only threads that are on a CPU, so a call that we interrupt has not slept yet. The exception is
 * poll, which also reports EINTR when a signal meets its expiry: a long timeout must not be doubled.
 * A call that swaps the signal mask is left alone, since its caller counts on seeing its own signals. */
static bool is_restartable(uint32_t number, const greg_t *saved)
{
    enum {
        SHORT_POLL_MS = 10
    };
    switch (number) {
    case SYS_poll:
        return (int)saved[REG_RDX] <= SHORT_POLL_MS;
    case SYS_pselect6:
        return !saved[REG_R9];
    case SYS_epoll_pwait:
        return !saved[REG_R8];
    default:
        return number == SYS_select || number == SYS_epoll_wait || number == SYS_nanosleep ||
               number == SYS_clock_nanosleep;
    }
}

void context_restart_syscall(ucontext_t *context)
{
    enum {
        SYSCALL = 0x050f,
        MOV_EAX = 0xb8,
        MOV_SIZE = 5,
        SEARCH = 24
    };
    greg_t *saved = context->uc_mcontext.gregs;
    uintptr_t call = (uintptr_t)saved[REG_RIP] - 2;
    if (saved[REG_RAX] != -EINTR || peek16(call) != SYSCALL)
        return;
    /* The kernel does not hand over the call's number: it is in the nearest `mov eax, N` before. */
    for (uintptr_t at = call - MOV_SIZE; at >= call - SEARCH; at--) {
        uint32_t number = peek32(at + 1);
        if (peek8(at) != MOV_EAX || number > 1024)
            continue;
        if (is_restartable(number, saved)) {
            saved[REG_RAX] = number;
            saved[REG_RIP] = (greg_t)call;
        }
        return;
    }
}
