/* The payloads: JSON sensor readings of one exact size, the same for every system and every run. */
#pragma once

#include "base/buffer.h"

/* Holds for one reading of each pair, and which one cannot be predicted. */
#define HALF_OF_THE_READINGS "temp >= 20"

struct readings {
    struct buffer text;
    size_t size;
    size_t count; /* A power of two. */
};

/* `size` is 16, or a power of two from 128. */
struct readings readings_make(size_t size);

/* CSV with a timestamp and a value: a temperature that wanders, read every five minutes. */
struct buffer readings_table(size_t rows);

/* Goes round and round. */
static inline struct bytes reading_at(const struct readings *readings, uint64_t index)
{
    size_t offset = (index & (readings->count - 1)) * readings->size;
    return (struct bytes){readings->text.data + offset, readings->size};
}
