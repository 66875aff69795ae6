#include "base/map.h"

#include "base/bulk.h"
#include "base/hash.h"

static size_t home_of(const struct map *map, uint64_t key)
{
    return hash_mix(0, key) & (map->capacity - 1);
}

/* The entry that holds the key, or the empty one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    size_t at = home_of(map, key);
    while (map->entries[at].value && map->entries[at].key != key)
        at = (at + 1) & (map->capacity - 1);
    return &map->entries[at];
}

static bool grow(struct map *map)
{
    struct map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.entries = bulk_alloc(larger.capacity * sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *probe(&larger, map->entries[i].key) = map->entries[i];
    bulk_free(map->entries);
    *map = larger;
    return true;
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : 0;
}

void map_prefetch(const struct map *map, uint64_t key)
{
    if (map->count)
        __builtin_prefetch(&map->entries[home_of(map, key)]);
}

bool map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return false;
    struct map_entry *entry = probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
    return true;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_get(map, key))
        return;
    size_t mask = map->capacity - 1, hole = (size_t)(probe(map, key) - map->entries);
    /* Later entries of the run move back, unless that would put one before its home. */
    for (size_t at = (hole + 1) & mask; map->entries[at].value; at = (at + 1) & mask) {
        if (((at - home_of(map, map->entries[at].key)) & mask) >= ((at - hole) & mask)) {
            map->entries[hole] = map->entries[at];
            hole = at;
        }
    }
    map->entries[hole].value = 0;
    map->count--;
}

void map_free(struct map *map)
{
    bulk_free(map->entries);
    *map = (struct map){0};
}
