/* What a handler, a hook or a JVMTI callback passes to reach a session's state. Such code can be entered at
 * any time, long after the session too, so its gate is static. */
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

struct gate {
    _Alignas(64) void *_Atomic state; /* NULL while closed */
    atomic_int inside;
};

static inline void gate_open(struct gate *gate, void *state)
{
    gate->state = state;
}

static inline void gate_leave(struct gate *gate)
{
    gate->inside--;
}

/* Signal-safe. The state, which holds until gate_leave; or NULL, and then there is nothing to leave. Never
 * wait inside for something that the application controls. */
static inline void *gate_enter(struct gate *gate)
{
    /* Sequentially consistent, as in gate_close: either we see the gate closed, or it sees us inside. */
    if (!gate->state)
        return NULL;
    gate->inside++;
    void *state = gate->state;
    if (!state)
        gate_leave(gate);
    return state;
}

/* Returns when no thread is inside, nor can enter. */
static inline void gate_close(struct gate *gate)
{
    gate->state = NULL;
    while (gate->inside)
        usleep(100);
}
