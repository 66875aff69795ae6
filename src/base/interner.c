#include "base/interner.h"

#include "base/bulk.h"
#include "base/hash.h"

#include <string.h>

struct interner_slot {
    uint32_t hash;
    uint32_t number; /* the id plus one; 0 in a free slot */
};

static bool grow(struct interner *interner)
{
    uint32_t capacity = interner->capacity ? interner->capacity * 2 : 64;
    struct interner_slot *slots = capacity ? bulk_alloc(capacity * sizeof *slots) : NULL;
    if (!slots)
        return false;
    for (uint32_t i = 0; i < interner->capacity; i++) {
        if (!interner->slots[i].number)
            continue;
        uint32_t at = interner->slots[i].hash & (capacity - 1);
        while (slots[at].number)
            at = (at + 1) & (capacity - 1);
        slots[at] = interner->slots[i];
    }
    bulk_free(interner->slots);
    interner->slots = slots;
    interner->capacity = capacity;
    return true;
}

static bool append(struct interner *interner, const void *key, size_t size, size_t extra)
{
    if (!buffer_reserve(&interner->ends, sizeof(size_t)))
        return false;
    uint8_t *item = buffer_extend(&interner->items, size + extra);
    if (!item)
        return false;
    if (size)
        memcpy(item, key, size);
    memset(item + size, 0, extra);
    buffer_append(&interner->ends, &interner->items.size, sizeof(size_t));
    return true;
}

/* Seeded with an address, which differs from run to run, so that no input can be built to collide. */
static inline uint32_t hash_of(const void *key, size_t size)
{
    return (uint32_t)hash_bytes((uintptr_t)grow, key, size);
}

/* The key's slot, or the free one where it belongs. */
static inline uint32_t place_of(const struct interner *interner, uint32_t hash, const void *key, size_t size,
                                size_t extra)
{
    uint32_t mask = interner->capacity - 1, at = hash & mask;
    for (; interner->slots[at].number; at = (at + 1) & mask) {
        uint32_t id = interner->slots[at].number - 1;
        if (interner->slots[at].hash == hash && interner_size(interner, id) == size + extra &&
            (!size || !memcmp(interner_item(interner, id), key, size)))
            break;
    }
    return at;
}

uint32_t interner_find(const struct interner *interner, const void *key, size_t size)
{
    uint32_t number =
        interner->count ? interner->slots[place_of(interner, hash_of(key, size), key, size, 0)].number : 0;
    return number ? number - 1 : 0;
}

uint32_t interner_add(struct interner *interner, const void *key, size_t size, size_t extra)
{
    if (interner->failed || (interner->count >= interner->capacity / 4 * 3 && !grow(interner))) {
        interner->failed = true;
        return 0;
    }
    uint32_t hash = hash_of(key, size), at = place_of(interner, hash, key, size, extra);
    if (interner->slots[at].number)
        return interner->slots[at].number - 1;
    if (!append(interner, key, size, extra)) {
        interner->failed = true;
        return 0;
    }
    interner->slots[at] = (struct interner_slot){hash, ++interner->count};
    return interner->count - 1;
}

void interner_free(struct interner *interner)
{
    buffer_free(&interner->items);
    buffer_free(&interner->ends);
    bulk_free(interner->slots);
    *interner = (struct interner){0};
}

size_t interner_bytes(const struct interner *interner)
{
    return interner->items.capacity + interner->ends.capacity + interner->capacity * sizeof *interner->slots;
}
