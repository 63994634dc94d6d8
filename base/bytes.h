/* Borrowed bytes, and the one bounds-checked reader through which binary input is taken apart. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const char *data; /* May be NULL when there are none. */
    size_t size;
};

/* The two arguments of a "%.*s". */
#define BYTES_ARGS(bytes) (int)(bytes).size, (bytes).data ? (bytes).data : ""

static inline struct bytes bytes_of(const char *string)
{
    return (struct bytes){string, string ? strlen(string) : 0};
}

static inline bool bytes_equal(struct bytes a, struct bytes b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

/* For names and topics on a hot path, where the call to memcmp() would cost more than its work. */
static inline bool short_bytes_equal(struct bytes a, struct bytes b)
{
    size_t size = a.size;
    if (size != b.size || size > 16)
        return bytes_equal(a, b);
    if (size >= 8)
        return memcmp(a.data, b.data, 8) == 0 &&
               memcmp(a.data + size - 8, b.data + size - 8, 8) == 0;
    if (size >= 4)
        return memcmp(a.data, b.data, 4) == 0 &&
               memcmp(a.data + size - 4, b.data + size - 4, 4) == 0;
    return size == 0 || (a.data[0] == b.data[0] && a.data[size / 2] == b.data[size / 2] &&
                         a.data[size - 1] == b.data[size - 1]);
}

static inline bool bytes_are(struct bytes bytes, const char *string)
{
    return bytes_equal(bytes, bytes_of(string));
}

static inline bool bytes_start_with(struct bytes bytes, const char *prefix)
{
    size_t size = strlen(prefix);
    return bytes.size >= size && (size == 0 || memcmp(bytes.data, prefix, size) == 0);
}

/* A read past the end gives zero or nothing and sets `failed`, so callers check once, at the end.
 */
struct reader {
    struct bytes rest;
    bool failed;
};

static inline struct reader reader_of(struct bytes bytes)
{
    return (struct reader){.rest = bytes};
}

static inline struct bytes read_fixed(struct reader *reader, uint64_t size)
{
    if (size > reader->rest.size) {
        *reader = (struct reader){.failed = true};
        return (struct bytes){0};
    }
    struct bytes taken = {reader->rest.data, (size_t)size};
    if (size)
        reader->rest = (struct bytes){taken.data + size, reader->rest.size - taken.size};
    return taken;
}

static inline uint8_t read_byte(struct reader *reader)
{
    struct bytes taken = read_fixed(reader, 1);
    return taken.size ? (uint8_t)taken.data[0] : 0;
}

enum {
    VARINT_MAX_SIZE = 10
};

/* Seven bits to a byte, lowest first; the top bit says that more follow. */
static inline uint64_t read_varint(struct reader *reader)
{
    const uint8_t *at = (const uint8_t *)reader->rest.data;
    if (reader->rest.size >= 2 && (at[0] & at[1]) < 0x80) { /* Nearly all are one or two bytes. */
        size_t size = at[0] < 0x80 ? 1 : 2;
        reader->rest = (struct bytes){reader->rest.data + size, reader->rest.size - size};
        return size == 1 ? at[0] : (at[0] & 0x7fu) | (uint64_t)at[1] << 7;
    }

    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = read_byte(reader);
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    *reader = (struct reader){.failed = true};
    return 0;
}

/* A varint length, then that many bytes. */
static inline struct bytes read_sized(struct reader *reader)
{
    return read_fixed(reader, read_varint(reader));
}

/* Writes at most VARINT_MAX_SIZE bytes, and returns their end. */
static inline char *put_varint(char *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (char)(value | 0x80);
    *out++ = (char)value;
    return out;
}
