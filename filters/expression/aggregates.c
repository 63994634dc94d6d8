#include "filters/expression/aggregates.h"

#include "base/memory.h"

#include <math.h>
#include <strings.h>

/* Counts and sums */

static void add_one(struct accumulator *accumulator, const struct value *value, int64_t time)
{
    (void)value, (void)time;
    accumulator->count++;
}

static struct value count_of(const struct accumulator *accumulator)
{
    return value_of_integer(accumulator->count);
}

static void add_to_sum(struct accumulator *accumulator, const struct value *value, int64_t time)
{
    (void)time;
    struct number number;
    if (!value_as_number(value, &number))
        return;
    accumulator->count++;
    accumulator->sum.has_reals |= !number.is_integer;
    if (number.is_integer)
        accumulator->sum.integers += number.integer;
    else
        accumulator->sum.reals += number.real;
}

static void merge_sums(struct accumulator *accumulator, const struct accumulator *other)
{
    accumulator->count += other->count;
    accumulator->sum.integers += other->sum.integers;
    accumulator->sum.reals += other->sum.reals;
    accumulator->sum.has_reals |= other->sum.has_reals;
}

static long double total(const struct accumulator *accumulator)
{
    return (long double)accumulator->sum.integers + accumulator->sum.reals;
}

static struct value sum_of(const struct accumulator *accumulator)
{
    __int128 integers = accumulator->sum.integers;
    if (accumulator->count == 0)
        return NULL_VALUE;
    return !accumulator->sum.has_reals && integers >= INT64_MIN && integers <= INT64_MAX
               ? value_of_integer((int64_t)integers)
               : value_of_real((double)total(accumulator));
}

static struct value mean_of(const struct accumulator *accumulator)
{
    return accumulator->count
               ? value_of_real((double)(total(accumulator) / (long double)accumulator->count))
               : NULL_VALUE;
}

/* Welford's method, which stays exact where values are large and close together. */
static void add_to_spread(struct accumulator *accumulator, const struct value *value, int64_t time)
{
    (void)time;
    struct number number;
    if (!value_as_number(value, &number))
        return;
    long double real = number.is_integer ? (long double)number.integer : number.real;
    long double distance = real - accumulator->spread.mean;
    accumulator->spread.mean += distance / (long double)++accumulator->count;
    accumulator->spread.squares += distance * (real - accumulator->spread.mean);
}

static void merge_spreads(struct accumulator *accumulator, const struct accumulator *other)
{
    long double distance = other->spread.mean - accumulator->spread.mean;
    long double share =
        (long double)other->count / (long double)(accumulator->count + other->count);
    accumulator->spread.mean += distance * share;
    accumulator->spread.squares +=
        other->spread.squares + distance * distance * share * (long double)accumulator->count;
    accumulator->count += other->count;
}

static struct value deviation_of(const struct accumulator *accumulator)
{
    if (accumulator->count < 2)
        return NULL_VALUE;
    long double variance = accumulator->spread.squares / (long double)(accumulator->count - 1);
    return value_of_real((double)sqrtl(variance));
}

/* One value of many */

static void keep(struct accumulator *accumulator, struct value value, int64_t time)
{
    struct buffer *texts = &accumulator->texts;
    texts->size = 0;
    buffer_append(texts, value.json);
    if (value.type == VALUE_TEXT) {
        buffer_append(texts, value.text);
        value.text.data = buffer_string(texts) + value.json.size;
    }
    value.json.data = texts->data;
    accumulator->kept.value = value;
    accumulator->kept.time = time;
    accumulator->count++;
}

static struct value kept_of(const struct accumulator *accumulator)
{
    return accumulator->count ? accumulator->kept.value : NULL_VALUE;
}

/* Values of different types have no order, so the type that ranks highest wins. One 'unavailable'
 * among temperatures is then neither their least nor their greatest. */
static void add_extreme(struct accumulator *accumulator, struct value value, enum order wanted)
{
    static const int ranks[] = {[VALUE_STRUCTURE] = 0,
                                [VALUE_BOOLEAN] = 1,
                                [VALUE_TEXT] = 2,
                                [VALUE_TIME] = 3,
                                [VALUE_NUMBER] = 4};
    struct number number;
    if (value.type == VALUE_TEXT && value_as_number(&value, &number))
        value = number.is_integer ? value_of_integer(number.integer) : value_of_real(number.real);
    struct value best = kept_of(accumulator);
    if (ranks[value.type] > ranks[best.type] ||
        (value.type == best.type && value_compare(&value, &best) == wanted))
        keep(accumulator, value, 0);
}

static void add_least(struct accumulator *accumulator, const struct value *value, int64_t time)
{
    (void)time;
    add_extreme(accumulator, *value, ORDER_LESS);
}

static void add_greatest(struct accumulator *accumulator, const struct value *value, int64_t time)
{
    (void)time;
    add_extreme(accumulator, *value, ORDER_GREATER);
}

static void add_first(struct accumulator *accumulator, const struct value *value, int64_t time)
{
    if (accumulator->count == 0 || time < accumulator->kept.time)
        keep(accumulator, *value, time);
}

static void add_last(struct accumulator *accumulator, const struct value *value, int64_t time)
{
    if (accumulator->count == 0 || time >= accumulator->kept.time)
        keep(accumulator, *value, time);
}

static const struct aggregate aggregates[] = {
    {"count", add_one, count_of, merge_sums},
    {"sum", add_to_sum, sum_of, merge_sums},
    {"avg", add_to_sum, mean_of, merge_sums},
    {"stddev", add_to_spread, deviation_of, merge_spreads},
    {"min", add_least, kept_of, NULL},
    {"max", add_greatest, kept_of, NULL},
    {"first", add_first, kept_of, NULL},
    {"last", add_last, kept_of, NULL},
};

const struct aggregate *aggregate_find(struct bytes name, struct suggestion *nearest)
{
    for (size_t i = 0; i < COUNT_OF(aggregates); i++) {
        if (strlen(aggregates[i].name) == name.size &&
            strncasecmp(aggregates[i].name, name.data, name.size) == 0)
            return &aggregates[i];
        if (nearest)
            suggestion_offer(nearest, aggregates[i].name);
    }
    return NULL;
}

void accumulator_merge(const struct aggregate *aggregate, struct accumulator *accumulator,
                       const struct accumulator *other)
{
    if (other->count && aggregate->merge)
        aggregate->merge(accumulator, other);
    else if (other->count)
        aggregate->add(accumulator, &other->kept.value, other->kept.time);
}

void accumulator_save(const struct accumulator *accumulator, struct buffer *out)
{
    buffer_append(out,
                  (struct bytes){(const char *)accumulator, offsetof(struct accumulator, texts)});
    buffer_append_sized(out, buffer_bytes(&accumulator->texts));
}

void accumulator_restore(const struct aggregate *aggregate, struct accumulator *accumulator,
                         struct reader *saved)
{
    struct bytes fixed = read_fixed(saved, offsetof(struct accumulator, texts));
    struct bytes texts = read_sized(saved);
    if (saved->failed || !fixed.data)
        return;
    memcpy(accumulator, fixed.data, fixed.size);
    if (aggregate->merge || accumulator->count == 0)
        return;

    struct value value = accumulator->kept.value; /* Its pointers are those of another process. */
    struct reader parts = reader_of(texts);
    value.json = read_fixed(&parts, value.json.size);
    if (value.type == VALUE_TEXT)
        value.text = parts.rest;
    saved->failed = parts.failed || value.type > VALUE_STRUCTURE;
    keep(accumulator, value, accumulator->kept.time);
}
