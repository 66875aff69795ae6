#include "base/chance.h"

#include "base/hash.h"

#include <stdatomic.h>

/* The agent has no libm: the chance is taken for a small part of the object, which is then doubled. */
uint64_t unbiased_bytes(uint64_t size, uint64_t interval)
{
    if (!size || !interval || size / interval > 40)
        return size;
    double part = (double)size / (double)interval / 0x1p16, chance = part * (1 - part / 2 * (1 - part / 3));
    for (int i = 0; i < 16; i++)
        chance *= 2 - chance;
    double bytes = (double)size / chance;
    return bytes < 0x1p62 ? (uint64_t)(bytes + 0.5) : 0;
}

uint64_t chance_below(uint64_t bound)
{
    static _Atomic uint64_t draws;
    uint64_t draw = atomic_fetch_add_explicit(&draws, 1, memory_order_relaxed);
    return hash_mix(hash_mix((uintptr_t)&draws, draw), 0) % bound;
}

bool chance_keeps(uint64_t weight, uint64_t threshold)
{
    return weight >= threshold || chance_below(threshold) < weight;
}
