/* One chunk of JFR 0.9: its metadata, its constants, and values read by them.
 *
 * Numbers are big-endian and of fixed width. A chunk is the magic number, the version and the offset of its
 * metadata, then events, then the metadata, which is its last event and ends with the chunk's clock. */
#pragma once

#include "base/cursor.h"
#include "base/map.h"
#include "profile/profile.h"

/* The fields that are wanted, of whichever type has one by that name. */
/* clang-format off */
enum legacy_slot {
    LEGACY_NAME, LEGACY_CLASS, LEGACY_SIGNATURE, LEGACY_METHOD, LEGACY_LINE, LEGACY_BCI, LEGACY_TYPE,
    LEGACY_TRUNCATED, LEGACY_FRAMES, LEGACY_THREAD, LEGACY_STACK, LEGACY_STATE, LEGACY_SIZE, LEGACY_TLAB,
    LEGACY_PATH, LEGACY_ENABLED, LEGACY_PERIOD, LEGACY_JVM_NAME, LEGACY_JVM_VERSION, LEGACY_COMMAND,
    LEGACY_SLOTS,
};
/* clang-format on */

/* A number, or a key into a pool, or with LEGACY_TEXT a string of the profile. */
struct legacy_value {
    uint64_t number;
    uint32_t pool;
};
#define LEGACY_TEXT UINT32_MAX

struct legacy_row {
    struct legacy_value slots[LEGACY_SLOTS];
};

struct legacy_event_type {
    uint32_t path; /* a string, as java/monitor_enter */
    uint32_t layout;
    bool has_start, has_thread, has_stack;
};

struct legacy_event {
    uint64_t start_ticks, end_ticks;
    struct legacy_row row;
};

struct legacy_chunk {
    struct cursor in;
    struct profile *profile;
    uint64_t start_ns, end_ns, start_ticks, ticks_per_second;
    struct buffer layouts, fields, event_types, pools; /* the metadata */
    struct map event_types_by_id, pools_by_id;
    struct buffer constants, frames; /* what checkpoints define */
    struct map constants_by_key;
    struct buffer text, stack; /* scratch */
    bool failed;               /* memory ran out */
};

static inline uint64_t legacy_number(struct cursor *in, unsigned size)
{
    uint64_t value = 0;
    while (size--)
        value = value << 8 | cursor_byte(in);
    return value;
}

/* Each reads an event from after its size and type. A failure is the cursor's, or a want of memory. */
bool legacy_read_metadata(struct legacy_chunk *chunk);
bool legacy_read_checkpoint(struct legacy_chunk *chunk);
bool legacy_read_event(struct legacy_chunk *chunk, const struct legacy_event_type *type,
                       struct legacy_event *event);
/* NULL for an id that the chunk does not declare. */
const struct legacy_event_type *legacy_event_type(const struct legacy_chunk *chunk, uint64_t id);

/* Ids in the profile; 0 where the chunk lacks the constant. */
uint32_t legacy_string(const struct legacy_chunk *chunk, struct legacy_value value);
/* An array as int[] or java/lang/Object[]. */
uint32_t legacy_class(struct legacy_chunk *chunk, struct legacy_value value);
uint32_t legacy_stack(struct legacy_chunk *chunk, struct legacy_value value);

bool legacy_failed(const struct legacy_chunk *chunk);
/* Forgets the metadata and the constants. */
void legacy_clear(struct legacy_chunk *chunk);
