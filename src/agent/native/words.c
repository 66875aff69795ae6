#include "agent/native/words.h"

#include "base/bulk.h"
#include "base/hash.h"

#include <string.h>

enum {
    MAX_TEXT = 4 << 20,
    FIRST_SLOTS = 1 << 13,
};

static uint32_t *find_slot(const struct words *words, const char *word, size_t size)
{
    for (uint64_t hash = hash_bytes(0, word, size);; hash++) {
        uint32_t *slot = &words->slots[hash & (words->slot_count - 1)];
        if (!*slot)
            return slot;
        size_t other_size;
        const char *other = words_get(words, *slot - 1, &other_size);
        if (size == other_size && !memcmp(word, other, size))
            return slot;
    }
}

static bool make_slots(struct words *words, uint32_t count)
{
    bulk_free(words->slots);
    words->slots = bulk_alloc(count * sizeof *words->slots);
    words->slot_count = count;
    for (uint32_t number = 0; words->slots && number < words->count; number++) {
        size_t size;
        const char *word = words_get(words, number, &size);
        *find_slot(words, word, size) = number + 1;
    }
    return words->slots;
}

bool words_init(struct words *words)
{
    *words = (struct words){.text = bulk_alloc(MAX_TEXT),
                            .starts = bulk_alloc((MAX_WORDS + 1) * sizeof *words->starts)};
    return words->text && words->starts && make_slots(words, FIRST_SLOTS);
}

bool words_add(struct words *words, const char *word, size_t size, uint32_t *number)
{
    if (words->count > words->slot_count / 2 && !make_slots(words, 2 * words->slot_count))
        return false;
    uint32_t *slot = find_slot(words, word, size), start = words->starts[words->count];
    if (!*slot) {
        if (words->count == MAX_WORDS || size > MAX_TEXT - start)
            return false;
        memcpy(words->text + start, word, size);
        *slot = ++words->count;
        words->starts[words->count] = start + (uint32_t)size;
    }
    *number = *slot - 1;
    return true;
}

void words_seal(struct words *words)
{
    bulk_free(words->slots);
    words->slots = NULL;
}

void words_free(struct words *words)
{
    words_seal(words);
    bulk_free(words->text);
    bulk_free(words->starts);
    *words = (struct words){0};
}
