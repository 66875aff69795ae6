#include "base/buffer.h"

#include "base/bulk.h"
#include "base/util.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool buffer_reserve(struct buffer *buffer, size_t more)
{
    if (buffer->data && more <= buffer->capacity - buffer->size)
        return true;
    size_t capacity = max_u64(max_u64(64, buffer->capacity * 2), buffer->size + more);
    uint8_t *data = buffer->failed || more > SIZE_MAX / 4 ? NULL : bulk_resize(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void *buffer_extend(struct buffer *buffer, size_t size)
{
    if (!buffer_reserve(buffer, size))
        return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    void *to = size ? buffer_extend(buffer, size) : NULL;
    if (to)
        memcpy(to, data, size);
}

void buffer_append_text(struct buffer *buffer, const char *text)
{
    buffer_append(buffer, text, strlen(text));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    for (size_t room = 128; buffer_reserve(buffer, room);) {
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer->data + buffer->size, room, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
            return;
        }
        if ((size_t)length < room) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

const char *buffer_text(struct buffer *buffer)
{
    if (buffer->failed || !buffer_reserve(buffer, 1))
        return "";
    buffer->data[buffer->size] = 0;
    return (const char *)buffer->data;
}

void buffer_free(struct buffer *buffer)
{
    bulk_free(buffer->data);
    *buffer = (struct buffer){0};
}
