/* 64-bit hashing for tables; not for secrets. Signal-safe. */
#pragma once

#include <stddef.h>
#include <stdint.h>

static inline uint64_t hash_mix(uint64_t state, uint64_t value)
{
    unsigned __int128 product = (unsigned __int128)(state ^ value ^ 0x2d358dccaa6c78a5) * 0x9e3779b97f4a7c15;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_bytes(uint64_t state, const void *data, size_t size)
{
    const uint8_t *at = data;
    uint64_t word;
    state = hash_mix(hash_mix(state, 0), size);
    /* Two chains, so that each multiplication need not wait for the last. */
    if (size >= 4 * sizeof word) {
        uint64_t words[2], other = hash_mix(state, 1);
        for (; size >= sizeof words; at += sizeof words, size -= sizeof words) {
            __builtin_memcpy(words, at, sizeof words);
            state = hash_mix(state, words[0]);
            other = hash_mix(other, words[1]);
        }
        state = hash_mix(hash_mix(state, 0), other);
    }
    for (; size >= sizeof word; at += sizeof word, size -= sizeof word) {
        __builtin_memcpy(&word, at, sizeof word);
        state = hash_mix(state, word);
    }
    for (word = 0; size; size--)
        word = word << 8 | at[size - 1];
    return hash_mix(state, word);
}
