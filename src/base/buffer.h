/* Growing bytes. Running out of memory is sticky: append freely, then check `failed` once. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero is an empty buffer. */
struct buffer {
    uint8_t *data;
    size_t size, capacity;
    bool failed;
};

/* Makes room for `more` bytes after `size`. */
bool buffer_reserve(struct buffer *buffer, size_t more);
/* Adds `size` uninitialised bytes and returns them, or NULL. They move at the next append. */
void *buffer_extend(struct buffer *buffer, size_t size);
void buffer_append(struct buffer *buffer, const void *data, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format, ...);
/* The content with a terminator, which `size` does not count; "" after a failure. */
const char *buffer_text(struct buffer *buffer);
void buffer_free(struct buffer *buffer);

/* NOLINTBEGIN(bugprone-macro-parentheses): they declare a name */
#define FOR_EACH_IN(type, item, buffer) \
    for (type *item = (type *)(buffer)->data; item && item < (type *)((buffer)->data + (buffer)->size); \
         item++)
/* Of texts that each end in a NUL. */
#define FOR_EACH_TEXT(text, buffer) \
    for (const char *text = (const char *)(buffer)->data; \
         text && text < (const char *)(buffer)->data + (buffer)->size; text += __builtin_strlen(text) + 1)
/* NOLINTEND(bugprone-macro-parentheses) */

static inline void buffer_append_byte(struct buffer *buffer, uint8_t byte)
{
    if (buffer->size < buffer->capacity || buffer_reserve(buffer, 1))
        buffer->data[buffer->size++] = byte;
}
