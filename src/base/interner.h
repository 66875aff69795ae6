/* Gives equal keys one small id. Ids count from 0 in the order of arrival, and items lie end to end, so that
 * items of one size form an array. Running out of memory is sticky. */
#pragma once

#include "base/buffer.h"

/* Zero is an empty interner. */
struct interner {
    struct buffer items; /* they move at the next add */
    struct buffer ends;  /* a size_t for each item */
    struct interner_slot *slots;
    uint32_t count, capacity;
    bool failed;
};

/* A new item is the key and then `extra` zero bytes, which are the caller's to change; `extra` is the same in
 * every call. The key has no padding and does not lie in `items`. Gives 0 after a failure. */
uint32_t interner_add(struct interner *interner, const void *key, size_t size, size_t extra);
/* The id of a key that has no extra bytes, or 0 if it was never added. */
uint32_t interner_find(const struct interner *interner, const void *key, size_t size);
/* Leaves an empty interner. */
void interner_free(struct interner *interner);

/* The memory that it takes. */
size_t interner_bytes(const struct interner *interner);

static inline size_t interner_offset(const struct interner *interner, uint32_t id)
{
    return id ? ((const size_t *)interner->ends.data)[id - 1] : 0;
}

static inline void *interner_item(const struct interner *interner, uint32_t id)
{
    return interner->items.data + interner_offset(interner, id);
}

/* With the extra bytes. */
static inline size_t interner_size(const struct interner *interner, uint32_t id)
{
    return interner_offset(interner, id + 1) - interner_offset(interner, id);
}
