#include "agent/arch/context.h"

#include "agent/arch/aarch64_decode.h"
#include "agent/arch/peek_table.h"

#include <errno.h>

enum {
    CALL_NUMBER = 8 /* the register */
};

void context_read(const ucontext_t *context, struct machine *machine)
{
    const mcontext_t *saved = &context->uc_mcontext;
    machine->pc = saved->pc;
    for (int i = 0; i < REG_SP; i++)
        machine->registers[i] = saved->regs[i];
    machine->registers[REG_SP] = saved->sp;
}

void context_write(ucontext_t *context, const struct machine *machine)
{
    mcontext_t *saved = &context->uc_mcontext;
    saved->pc = machine->pc;
    saved->sp = machine->registers[REG_SP];
    saved->regs[REG_FP] = machine->registers[REG_FP];
    saved->regs[REG_LINK] = machine->registers[REG_LINK];
}

bool context_recover_peek(ucontext_t *context)
{
    mcontext_t *saved = &context->uc_mcontext;
    uintptr_t resume = peek_resume(saved->pc);
    if (resume) {
        saved->regs[a64_decode(*(const uint32_t *)saved->pc).target] = 0;
        saved->pc = resume;
    }
    return resume;
}

static bool is_system_call(uintptr_t pc)
{
    return a64_decode(peek32(pc)).operation == A64_SYSTEM_CALL;
}

/* The result has taken the first argument's place. That can be had again if it was set just before the call,
 * from a register or a slot of the stack that is still the same. Only an int comes in half a register. */
static bool find_first_argument(const struct machine *machine, uintptr_t call, uintptr_t *argument)
{
    enum {
        SEARCH = 8
    };
    uint64_t changed = 1;
    for (uintptr_t at = call - A64_SIZE; at >= call - (uintptr_t)SEARCH * A64_SIZE; at -= A64_SIZE) {
        struct a64_instruction in = a64_decode(peek32(at));
        bool loads = in.operation == A64_LOAD && in.base == REG_SP && !in.advance && in.size >= sizeof(int);
        bool sets_another = in.operation == A64_OTHER && in.target && in.target != A64_NONE;
        if (!loads && !sets_another && in.operation != A64_ADD && in.operation != A64_CONSTANT)
            return false;
        changed |= UINT64_C(1) << in.target | UINT64_C(1) << in.second;
        if (in.target && in.second)
            continue;
        if (in.base != A64_NONE && changed >> in.base & 1)
            return false;
        uintptr_t value = (in.base == A64_NONE ? 0 : machine->registers[in.base]) + (uintptr_t)in.immediate;
        value = loads ? peek64(value + (in.target ? in.size : 0)) : value;
        *argument = in.size == sizeof value ? value : (uintptr_t)(int32_t)value;
        return true;
    }
    return false;
}

static bool got_eintr(const mcontext_t *saved)
{
    return (long)saved->regs[0] == -EINTR && is_system_call(saved->pc - A64_SIZE);
}

bool context_interrupted_call(const ucontext_t *context, struct system_call *call)
{
    if (!got_eintr(&context->uc_mcontext))
        return false;
    struct machine machine;
    context_read(context, &machine);
    call->number = (long)machine.registers[CALL_NUMBER];
    for (size_t i = 1; i < sizeof call->arguments / sizeof *call->arguments; i++)
        call->arguments[i] = machine.registers[i];
    return find_first_argument(&machine, machine.pc - A64_SIZE, &call->arguments[0]);
}

/* Nothing tells a call that is about to start again from one that is about to start. */
bool context_broke_wait(const ucontext_t *context)
{
    return got_eintr(&context->uc_mcontext) || is_system_call(context->uc_mcontext.pc);
}

void context_repeat_call(ucontext_t *context, const struct system_call *call)
{
    context->uc_mcontext.regs[0] = call->arguments[0];
    context->uc_mcontext.pc -= A64_SIZE;
}

void context_finish_call(ucontext_t *context, long result)
{
    context->uc_mcontext.regs[0] = (uint64_t)result;
}
