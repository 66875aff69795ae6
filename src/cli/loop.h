/* The periods of a session with --loop: each has a delivery of its own. */
#pragma once

#include "cli/delivery.h"
#include "cli/exchange.h"

struct loop {
    uint64_t end_ns;      /* of the present period; UINT64_MAX without a loop */
    struct delivery next; /* while the exchange awaits the period's end */
    bool detached;
    bool failed; /* a period's file was not written */
    struct error failure;
};

void loop_begin(struct loop *loop, const struct delivery *first, uint64_t now_ns);
/* When loop_ask is due. */
uint64_t loop_deadline(const struct loop *loop, const struct exchange *exchange);
/* Gives the agent the next file. Where there can be none, the period goes on for another turn. */
void loop_ask(struct loop *loop, struct exchange *exchange, const struct delivery *present);
/* At EXCHANGE_PERIOD: writes the present period's file, and puts the next in its place. */
void loop_turn(struct loop *loop, struct delivery *present);
/* When the session has ended. */
void loop_end(struct loop *loop, struct exchange *exchange, struct delivery *present);
