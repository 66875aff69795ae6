/* A hash table from any 64-bit key to a 64-bit value, in which the value 0 means "absent". */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero is an empty map. */
struct map {
    struct map_entry {
        uint64_t key, value;
    } * entries;
    size_t count, capacity;
};

uint64_t map_get(const struct map *map, uint64_t key);
/* Starts to fetch what a later map_get will read. */
void map_prefetch(const struct map *map, uint64_t key);
/* `value` is not 0. False when memory ran out. */
bool map_put(struct map *map, uint64_t key, uint64_t value);
void map_remove(struct map *map, uint64_t key);
/* Leaves an empty map. */
void map_free(struct map *map);
