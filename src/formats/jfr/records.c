#include "formats/jfr/records.h"

#include "formats/jfr/decode.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NESTING = 16,
    MAX_DEPTH = 1 << 20,
    RECENT_BITS = 16,
};

static void skip_primitive(struct cursor *in, enum jfr_op op)
{
    uint64_t key;
    if (op == OP_NUMBER)
        jfr_number(in);
    else if (op == OP_STRING)
        jfr_string(in, NULL, &key);
    else
        cursor_skip(in, op == OP_BYTE ? 1 : op == OP_FLOAT ? 4 : 8);
}

/* Every value takes at least a byte, or fails, so the time is linear in the input. */
static void skip_field(struct cursor *in, const struct jfr_field *field)
{
    struct level {
        const struct jfr_field *field, *last;
        uint64_t left; /* values of `field` */
    } levels[MAX_NESTING], *level = levels;
    *level = (struct level){field, field, field->array ? jfr_count(in) : 1};
    while (!in->cause) {
        if (!level->left) {
            if (level->field != level->last)
                level->left = (++level->field)->array ? jfr_count(in) : 1;
            else if (level == levels)
                return;
            else
                level--;
            continue;
        }
        level->left--;
        const struct jfr_type *type = level->field->type;
        if (level->field->op != OP_STRUCT)
            skip_primitive(in, level->field->op);
        else if (!type->field_count || level == &levels[MAX_NESTING - 1])
            cursor_fail(in, "a value has no fields, or is nested more than 16 deep");
        else
            *++level = (struct level){type->fields, &type->fields[type->field_count - 1],
                                      type->fields->array ? jfr_count(in) : 1};
    }
}

static uint64_t keep_string(struct buffer *texts, struct cursor *in)
{
    struct jfr_text text = {0};
    size_t start = align_up(texts->size, alignof(struct jfr_text));
    buffer_extend(texts, start - texts->size + sizeof text);
    text.is_key = jfr_string(in, texts, &text.key_or_size);
    if (!text.is_key)
        text.key_or_size = texts->size - start - sizeof text;
    if (!texts->failed)
        memcpy(texts->data + start, &text, sizeof text);
    return start;
}

static uint64_t read_big_endian(struct cursor *in, int size)
{
    uint64_t bits = 0;
    while (size--)
        bits = bits << 8 | cursor_byte(in);
    return bits;
}

/* Any field but a stack's frames. */
static inline uint64_t read_field(struct jfr_records *records, struct cursor *in,
                                  const struct jfr_field *field)
{
    if (LIKELY(field->op == OP_NUMBER && !field->array))
        return jfr_number(in);
    if (field->slot != SLOT_UNWANTED)
        return field->op == OP_STRING ? keep_string(&records->texts, in)
                                      : read_big_endian(in, field->op == OP_FLOAT ? 4 : 1);
    skip_field(in, field);
    return 0;
}

/* Most frames have been seen before, and the same bytes are the same frame, so they need no decoding. */
struct jfr_recent_frame {
    uint64_t low;
    uint32_t high;
    uint32_t id; /* plus one */
};

/* The bytes of the next `numbers` numbers, and how many they are; 0 if they are too many to be a key. */
static inline size_t frame_key(const struct cursor *in, size_t numbers, struct jfr_recent_frame *key)
{
    const uint64_t high_bits = 0x8080808080808080;
    if ((size_t)(in->stop - in->at) < sizeof key->low + sizeof key->high)
        return 0;
    memcpy(&key->low, in->at, sizeof key->low);
    memcpy(&key->high, in->at + sizeof key->low, sizeof key->high);
    unsigned __int128 ends =
        (unsigned __int128)(~key->high & (uint32_t)high_bits) << 64 | (~key->low & high_bits);
    while (ends && --numbers)
        ends &= ends - 1;
    if (!ends)
        return 0;
    unsigned __int128 mask = ends ^ (ends - 1);
    key->low &= (uint64_t)mask;
    key->high &= (uint32_t)(mask >> 64);
    return (size_t)((uint64_t)ends ? __builtin_ctzll((uint64_t)ends)
                                   : 64 + __builtin_ctzll((uint64_t)(ends >> 64))) /
               8 +
           1;
}

static uint32_t decode_frame(struct jfr_records *records, struct cursor *in, const struct jfr_type *type)
{
    struct jfr_row row = {0};
    for (size_t i = 0; i < type->field_count && !in->cause; i++)
        row.slots[type->fields[i].slot] = read_field(records, in, &type->fields[i]);
    struct jfr_raw_frame frame = {row.slots[SLOT_METHOD], row.slots[SLOT_FRAME_TYPE],
                                  (int32_t)row.slots[SLOT_LINE], (int32_t)row.slots[SLOT_BCI], 0};
    return interner_add(&records->frames, &frame, offsetof(struct jfr_raw_frame, resolved),
                        sizeof frame.resolved);
}

static inline uint32_t read_frame(struct jfr_records *records, struct cursor *in, const struct jfr_type *type)
{
    struct jfr_recent_frame key = {0};
    size_t size = frame_key(in, type->field_count, &key);
    struct jfr_recent_frame *recent =
        &records->recent[((key.low ^ (uint64_t)key.high << 29) * 0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    if (LIKELY(size && recent->id && recent->low == key.low && recent->high == key.high)) {
        in->at += size;
        return recent->id - 1;
    }
    uint64_t start = cursor_offset(in);
    uint32_t id = decode_frame(records, in, type);
    /* Unless a field was no number after all. */
    if (size && !in->cause && cursor_offset(in) - start == size)
        *recent = (struct jfr_recent_frame){key.low, key.high, id + 1};
    return id;
}

static uint64_t keep_frames(struct jfr_records *records, struct cursor *in, const struct jfr_type *type)
{
    uint64_t depth = jfr_count(in), start = records->stacks.size;
    if (depth > MAX_DEPTH)
        return cursor_fail(in, "a stack is deeper than the limit of 1,048,576 frames");
    if (!type->slots[SLOT_METHOD] || (records->frame_type && records->frame_type != type))
        return cursor_fail(in, "the metadata's type for stack frames has no method, or is not the only one");
    records->frame_type = type;
    if (!records->recent && !(records->recent = calloc(1 << RECENT_BITS, sizeof *records->recent))) {
        records->stacks.failed = true;
        return 0;
    }
    uint32_t *words = buffer_extend(&records->stacks, (depth + 1) * sizeof *words);
    if (!words)
        return 0;
    *words++ = (uint32_t)depth;
    for (; depth && !in->cause; depth--)
        *words++ = read_frame(records, in, type);
    return start;
}

bool jfr_read_row(struct jfr_records *records, struct cursor *in, const struct jfr_type *type,
                  struct jfr_row *row)
{
    *row = (struct jfr_row){0};
    if (type->op == OP_STRING) {
        row->slots[SLOT_TEXT] = keep_string(&records->texts, in);
    } else if (type->op != OP_STRUCT) {
        skip_primitive(in, type->op);
    } else {
        for (size_t i = 0; i < type->field_count && !in->cause; i++) {
            const struct jfr_field *field = &type->fields[i];
            bool frames = field->array && field->slot != SLOT_UNWANTED;
            row->slots[field->slot] =
                frames ? keep_frames(records, in, field->type) : read_field(records, in, field);
        }
    }
    return !in->cause && !jfr_records_failed(records);
}

void jfr_records_free(struct jfr_records *records)
{
    buffer_free(&records->texts);
    buffer_free(&records->stacks);
    interner_free(&records->frames);
    free(records->recent);
    records->recent = NULL;
    records->frame_type = NULL;
}
