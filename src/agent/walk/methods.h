/* Copies of Java methods' names and line tables. They are taken while the method is on a stack, so they
 * outlast its class. Signal-safe. */
#pragma once

#include "agent/hotspot/layout.h"
#include "agent/walk/site_cache.h"

#include "agent/arch/arch.h"

struct method {
    uint64_t key;
    /* HotSpot reuses an unloaded or redefined method's memory. These are the links from the Method to its
     * names, kept so that they can be checked side by side rather than followed one by one. */
    uintptr_t body, pool, holder, holder_name, name;
    uint64_t name_heads; /* both symbols' lengths and random hashes */
    uint16_t name_index, signature_index, code_size, modifiers;

    uint32_t jfr_id;    /* the collector's */
    uint32_t line_size; /* 0: no line table */
    /* The holder's name, the name and the descriptor, each with a terminator, come after the line table. */
    char data[];
};

static inline uint64_t method_name_heads(const struct layout *layout, uintptr_t holder_name, uintptr_t name)
{
    return (peek64(holder_name) & layout->symbol_mask) * 31 + (peek64(name) & layout->symbol_mask);
}

/* NULL if `address` is no Method, or the cache is full. */
const struct method *method_copy(const struct layout *layout, struct site_cache *cache, uintptr_t address);

static inline const struct method *method_find(const struct layout *layout, struct site_cache *cache,
                                               uintptr_t address)
{
    const struct method *known = cache_find(cache, cache_key(address, KEY_METHOD));
    if (known && peek64(address + layout->method.body) == known->body &&
        peek64(known->body + layout->body.pool) == known->pool &&
        peek16(known->body + layout->body.name_index) == known->name_index &&
        peek16(known->body + layout->body.signature_index) == known->signature_index &&
        peek64(known->pool + layout->pool.holder) == known->holder &&
        peek64(known->holder + layout->pool.holder_name) == known->holder_name &&
        (peek64(known->pool + layout->pool.size + known->name_index * sizeof(uintptr_t)) & ~(uintptr_t)1) ==
            known->name &&
        method_name_heads(layout, known->holder_name, known->name) == known->name_heads)
        return known;
    return method_copy(layout, cache, address);
}

/* The source line of a bytecode, or 0. */
uint32_t method_line(const struct layout *layout, const struct method *method, uint32_t bci);
