#include "formats/jfr/records.h"

#include "formats/jfr/decode.h"

#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_NESTING = 16,
    MAX_DEPTH = 1 << 20,
    RECENT_BITS = 15,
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

/* Most frames have been seen before, and a guess that is checked costs less than the interner. */
static inline uint32_t intern_frame(struct jfr_records *records, const struct jfr_raw_frame *frame)
{
    uint64_t mixed = (frame->method * 31 + frame->type + ((uint64_t)frame->bci << 24)) * 0x9e3779b97f4a7c15;
    uint32_t *guess = &records->recent[mixed >> (64 - RECENT_BITS)];
    if (*guess < records->frames.count) {
        const struct jfr_raw_frame *known = (const struct jfr_raw_frame *)records->frames.items.data + *guess;
        if (known->method == frame->method && known->type == frame->type && known->line == frame->line &&
            known->bci == frame->bci)
            return *guess;
    }
    return *guess = interner_add(&records->frames, frame, offsetof(struct jfr_raw_frame, resolved),
                                 sizeof frame->resolved);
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
    struct jfr_row row = {0};
    for (; depth && !in->cause; depth--) {
        for (size_t i = 0; i < type->field_count && !in->cause; i++)
            row.slots[type->fields[i].slot] = read_field(records, in, &type->fields[i]);
        struct jfr_raw_frame frame = {row.slots[SLOT_METHOD], row.slots[SLOT_FRAME_TYPE],
                                      (int32_t)row.slots[SLOT_LINE], (int32_t)row.slots[SLOT_BCI], 0};
        *words++ = intern_frame(records, &frame);
    }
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
