#include "agent/arch/references.h"

#include "agent/arch/aarch64_decode.h"

enum {
    ANCHOR_REACH = 8 * A64_PAGE_SIZE, /* GCC names a file's variables by their distance from one of them */
    FOLLOWED = 48,
};

static struct a64_instruction decode_at(uintptr_t pc)
{
    return a64_decode(*(const uint32_t *)pc);
}

/* Follows the page that the instruction at `at` names into other registers. An address alone is no sign of a
 * use, since it may serve for the variables around it. */
static bool leads_to_load(uintptr_t at, uintptr_t end, uintptr_t variable)
{
    struct a64_instruction in = decode_at(at);
    uintptr_t page = a64_page(at, &in);
    if (in.operation != A64_PAGE || variable - page + A64_PAGE_SIZE > ANCHOR_REACH)
        return false;
    uintptr_t values[A64_NONE + 1] = {0};
    values[in.target] = page;
    for (unsigned i = 0; i < FOLLOWED && (at += A64_SIZE) + A64_SIZE <= end; i++) {
        in = decode_at(at);
        values[A64_NONE] = 0;
        uintptr_t address = values[in.base] ? values[in.base] + (uintptr_t)in.immediate : 0;
        if (in.operation == A64_LOAD && address &&
            (address == variable || (in.second != A64_NONE && address + in.size == variable)))
            return true;
        if (in.operation == A64_JUMP || in.operation == A64_JUMP_REGISTER || in.operation == A64_RETURN)
            break;
        if (in.operation != A64_STORE)
            values[in.target] = in.operation == A64_ADD ? address : 0;
    }
    return false;
}

uintptr_t references_next(uintptr_t from, uintptr_t end, uintptr_t variable)
{
    for (uintptr_t at = from - from % A64_SIZE + A64_SIZE; at + A64_SIZE <= end; at += A64_SIZE)
        if (leads_to_load(at, end, variable))
            return at;
    return 0;
}
