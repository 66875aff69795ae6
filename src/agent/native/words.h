/* A dictionary that numbers short words in the order in which they first come. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    MAX_WORDS = 1 << 18
};

struct words {
    char *text;
    uint32_t *starts; /* one more than there are words */
    uint32_t *slots;  /* a hash table of numbers plus one */
    uint32_t count, slot_count;
};

/* Call words_free also after a failure. */
bool words_init(struct words *words);
/* False when the dictionary is full or memory ran out. */
bool words_add(struct words *words, const char *word, size_t size, uint32_t *number);
/* Frees what only words_add needs. */
void words_seal(struct words *words);
void words_free(struct words *words);

static inline const char *words_get(const struct words *words, uint32_t number, size_t *size)
{
    *size = words->starts[number + 1] - words->starts[number];
    return words->text + words->starts[number];
}
