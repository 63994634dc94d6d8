/* The functions that sum up many events. A new one is a row of the table in aggregates.c. */
#pragma once

#include "base/text.h"
#include "filters/expression/value.h"

/* What an aggregate remembers of the values so far. A zeroed one has seen none. */
struct accumulator {
    int64_t count;
    union {
        struct {
            __int128 integers; /* Apart, so that their sum is exact. */
            long double reals;
            bool has_reals;
        } sum;
        struct {
            long double mean, squares;
        } spread;
        struct {
            struct value value;
            int64_t time;
        } kept;
    };
    struct buffer texts; /* Of the kept value. The owner releases it. */
};

struct aggregate {
    const char *name;

    /* The value is not NULL, and `time` is its event's. */
    void (*add)(struct accumulator *accumulator, const struct value *value, int64_t time);

    /* It borrows from the accumulator. */
    struct value (*result)(const struct accumulator *accumulator);

    /* Takes in what another has seen, which is something. NULL if it keeps one of the values. */
    void (*merge)(struct accumulator *accumulator, const struct accumulator *other);
};

void accumulator_merge(const struct aggregate *aggregate, struct accumulator *accumulator,
                       const struct accumulator *other);

/* The bytes are for this kind of machine only. Restoring is into a zeroed one. */
void accumulator_save(const struct accumulator *accumulator, struct buffer *out);
void accumulator_restore(const struct aggregate *aggregate, struct accumulator *accumulator,
                         struct reader *saved);

/* Ignores case. If there is none, gives NULL, and offers the names to `nearest` unless NULL. */
const struct aggregate *aggregate_find(struct bytes name, struct suggestion *nearest);
