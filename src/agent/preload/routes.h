/* Hooks of C library functions whose arguments and result each fit a word, or an int. */
#pragma once

#include "agent/native/hooks.h"

#include <stdatomic.h>
#include <stdint.h>

typedef intptr_t call_function(intptr_t, intptr_t, intptr_t, intptr_t, intptr_t);

struct call {
    call_function *next;
    intptr_t arguments[5];
};

static inline intptr_t call_next(const struct call *call)
{
    const intptr_t *given = call->arguments;
    return call->next(given[0], given[1], given[2], given[3], given[4]);
}

/* Defines NAME_hook, which has `intptr_t NAME(struct call *)` take each call. */
#define HOOK_CALLS(name) HOOK(name, CALL_ROUTE)
#define CALL_ROUTE(name, number) \
    static intptr_t name##_##number(intptr_t a, intptr_t b, intptr_t c, intptr_t d, intptr_t e) \
    { \
        return name(&(struct call){(call_function *)HOOK_NEXT(name, number), {a, b, c, d, e}}); \
    }
