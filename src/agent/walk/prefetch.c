#include "agent/walk/prefetch.h"

#include "agent/walk/code_cache.h"
#include "agent/walk/methods.h"

#include <pthread.h>

#include "agent/walk/signal_safe.h"

enum { WORD = sizeof(uintptr_t), PAGE = 4096, MOST_BYTES = 24 << 10, LARGEST_STACK = 1 << 30, RECENT = 16 };

struct keys {
    uint64_t *items;
    uint32_t count;
    uint32_t recent[RECENT]; /* so that recursion costs one key */
};

static void fetch(uintptr_t address)
{
    __builtin_prefetch((const void *)address);
}

static void add_key(struct site_cache *cache, struct keys *keys, uint64_t key)
{
    uint32_t home = cache_home(key);
    if (keys->recent[home % RECENT] == home || keys->count == PREFETCH_KEYS)
        return;
    keys->recent[home % RECENT] = home;
    keys->items[keys->count++] = key;
    fetch((uintptr_t)&cache->index[home]);
}

static void scan(const struct walker *walker, uintptr_t at, uintptr_t end, uintptr_t stack_end, struct keys *keys)
{
    const struct layout *layout = walker->layout;
    uintptr_t code = layout->code_begin, code_size = layout->code_end - code;
    uintptr_t native = walker->libjvm ? walker->libjvm->begin : 0, native_size = native ? walker->libjvm->end - native : 0;
    for (; at < end; at += WORD) {
        uintptr_t word = peek64(at);
        if (LIKELY(word - code >= code_size && word - native >= native_size))
            continue;
        if (!in_interpreter(layout, word)) {
            add_key(walker->cache, keys, cache_key(word, PC_RETURN));
            continue;
        }
        uintptr_t fp = peek64(at - FP_RETURN_PC);
        if (fp > at && fp < stack_end)
            add_key(walker->cache, keys, cache_key(peek64(fp + FP_METHOD), KEY_METHOD));
    }
}

static void fetch_method_links(const struct layout *layout, const struct method *method)
{
    fetch((method->key >> KEY_KIND_BITS) + layout->method.body);
    fetch(method->body + layout->body.pool);
    fetch(method->body + layout->body.name_index);
    fetch(method->pool + layout->pool.holder);
    fetch(method->pool + layout->pool.size + method->name_index * sizeof(uintptr_t));
    fetch(method->holder + layout->pool.holder_name);
    fetch(method->holder_name);
    fetch(method->name);
}

/* Turns the keys into the records that they are likely to have, without waiting to read one. */
static void fetch_records(struct site_cache *cache, struct keys *keys)
{
    uint32_t found = 0;
    for (uint32_t i = 0; i < keys->count; i++) {
        uint32_t id = cache_guess(cache, keys->items[i]);
        uintptr_t record = (uintptr_t)cache_record(cache, id);
        fetch(record);
        fetch(record + RECORD_UNIT);
        keys->items[found] = id;
        found += id != 0;
    }
    keys->count = found;
}

void walk_prefetch(const struct walker *walker, uintptr_t sp, uint64_t scratch[PREFETCH_KEYS])
{
    /* The C library keeps a thread's own record just above its stack. */
    uintptr_t stack_end = (uintptr_t)pthread_self(), end = min_u64(stack_end, sp + MOST_BYTES);
    struct keys keys = {.items = scratch};
    if (stack_end - sp > LARGEST_STACK || sp % WORD)
        return;
    for (uintptr_t at = sp, next; at < end; at = next) {
        next = min_u64(align_up(at + 1, PAGE), end);
        /* On a stack that is not the thread's own, a page may be missing, and each look at it would fault. */
        if (at == sp || peek64(at) || peek64(at + WORD) || peek64(at + PAGE / 2))
            scan(walker, at, next, stack_end, &keys);
    }
    fetch_records(walker->cache, &keys);
    for (uint32_t i = 0; i < keys.count; i++) {
        const struct site *site = cache_record(walker->cache, (uint32_t)keys.items[i]);
        if (site->key % (1 << KEY_KIND_BITS) == KEY_METHOD) {
            fetch_method_links(walker->layout, (const struct method *)site);
        } else {
            fetch(site->witness);
            fetch(site->witness + (uintptr_t)(intptr_t)site->used);
        }
    }
}
