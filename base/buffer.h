/* Bytes that grow. A zeroed buffer is empty and ready; buffer_release() makes it so again. */
#pragma once

#include "base/bytes.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

void buffer_release(struct buffer *buffer);
void buffer_grow(struct buffer *buffer, size_t more);

/* Returns the end of the buffer with room for `more` after it. The caller then adds to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t more)
{
    if (!buffer->data || buffer->capacity - buffer->size < more)
        buffer_grow(buffer, more);
    return buffer->data + buffer->size;
}

static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data, buffer->size};
}

static inline void buffer_append(struct buffer *buffer, struct bytes bytes)
{
    if (bytes.size) {
        memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
        buffer->size += bytes.size;
    }
}

static inline void buffer_append_byte(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

/* The counterparts of read_varint() and read_sized(). */
void buffer_append_varint(struct buffer *buffer, uint64_t value);
void buffer_append_sized(struct buffer *buffer, struct bytes bytes);

__attribute__((format(printf, 2, 3))) void buffer_printf(struct buffer *buffer, const char *format,
                                                         ...);
__attribute__((format(printf, 2, 0))) void buffer_vprintf(struct buffer *buffer, const char *format,
                                                          va_list arguments);

/* The contents with a NUL after them, which `size` does not count. */
const char *buffer_string(struct buffer *buffer);
