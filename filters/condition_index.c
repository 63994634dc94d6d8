/* A condition is filed under one expression, its key, with the values of it that could make the
 * condition true. Numbers are filed as closed ranges of doubles: that may let in a neighbour which
 * the test then turns away, but never leaves one out. */
#include "filters/condition_index.h"

#include "base/map.h"
#include "base/pool.h"
#include "filters/expression/tree.h"

#include <math.h>

#define WHOLE_NUMBERS_ARE_EXACT 0x1p53 /* As doubles, below this. */

enum {
    KEYS_MAX = 16
};

struct range {
    double low, high;
    uint32_t place;
    uint32_t higher_end; /* Once sorted: how many ranges there are up to the last one before this
                          * that reaches higher. */
};

struct filed_text {
    struct filed_text *next; /* Of the same text. */
    uint32_t place;
};

struct key {
    const struct node *node;
    struct buffer ranges, places; /* Arrays. */
    struct map texts;
};

struct condition_index {
    struct key keys[KEYS_MAX];
    size_t key_count;
    struct pool pool;

    uint32_t *found; /* Those that are not filed come first, and stay. */
    size_t unfiled_count, found_count;
    uint64_t searches, *found_by; /* For each place, the last search that found it. */
};

/* Reading conditions */

static bool is_constant(const struct node *node)
{
    if (node->operation == OPERATION_CALCULATE)
        return is_constant(node->operands) && is_constant(node->operands->next);
    return node->operation == OPERATION_LITERAL;
}

static bool read_number(const struct node *node, double *real)
{
    struct subject none = {0};
    struct number number;
    subject_begin(&none);
    struct value value = is_constant(node) ? node_evaluate(node, &none) : NULL_VALUE;
    if (value.type != VALUE_NUMBER && value.type != VALUE_TEXT)
        return false;
    bool is_number = value_as_number(&value, &number);
    *real = is_number ? number_as_real(number) : NAN;
    return is_number;
}

/* Against a text that spells a number, another text is ordered by its letters. */
static bool read_bound(const struct node *node, double *bound)
{
    return !(node->operation == OPERATION_LITERAL && node->literal.type == VALUE_TEXT) &&
           read_number(node, bound);
}

/* What one test says of its key: that it equals one of some constants, or lies in a range. */
struct guard {
    const struct node *key;
    const struct node *first, *end; /* The constants, if any. */
    double low, high;
};

static bool are_fileable(const struct node *first, const struct node *end)
{
    double real;
    for (const struct node *node = first; node != end; node = node->next) {
        if (!read_number(node, &real) &&
            !(node->operation == OPERATION_LITERAL && node->literal.type == VALUE_TEXT))
            return false;
    }
    return true;
}

static bool read_comparison(const struct node *test, struct guard *guard)
{
    const struct node *left = test->operands, *right = left->next;
    bool is_mirrored = is_constant(left);
    const struct node *constant = is_mirrored ? left : right;
    guard->key = is_mirrored ? right : left;
    if (test->orders == ORDER_EQUAL) {
        guard->first = constant;
        guard->end = constant->next;
        return are_fileable(guard->first, guard->end);
    }
    bool may_be_less = test->orders & ORDER_LESS, may_be_greater = test->orders & ORDER_GREATER;
    bool is_upper = may_be_less != is_mirrored;
    double *bound = is_upper ? &guard->high : &guard->low;
    if (may_be_less == may_be_greater || !read_bound(constant, bound))
        return false;
    if (!(test->orders & ORDER_EQUAL) && fabs(*bound) < WHOLE_NUMBERS_ARE_EXACT)
        *bound = nextafter(*bound, is_upper ? -INFINITY : INFINITY);
    return true;
}

static bool read_guard(const struct node *test, struct guard *guard)
{
    *guard = (struct guard){.key = test->operands, .low = -INFINITY, .high = INFINITY};
    switch (test->operation) {
    case OPERATION_COMPARE:
        return read_comparison(test, guard);
    case OPERATION_IN:
        guard->first = test->operands->next;
        return are_fileable(guard->first, NULL);
    case OPERATION_BETWEEN:
        return read_bound(test->operands->next, &guard->low) &&
               read_bound(test->operands->next->next, &guard->high);
    default:
        return false;
    }
}

/* Of tests joined by AND, it takes the first equality, or else the first key's ranges together. */
static void narrow_guard(const struct node *test, struct guard *best)
{
    struct guard own;
    if (test->operation == OPERATION_AND) {
        for (const struct node *operand = test->operands; operand; operand = operand->next)
            narrow_guard(operand, best);
    } else if (best->first || !read_guard(test, &own)) {
        return;
    } else if (!best->key || own.first) {
        *best = own;
    } else if (nodes_are_alike(own.key, best->key)) {
        best->low = fmax(best->low, own.low);
        best->high = fmin(best->high, own.high);
    }
}

/* Filing */

static struct key *key_for(struct condition_index *index, const struct node *node)
{
    for (size_t i = 0; i < index->key_count; i++) {
        if (nodes_are_alike(index->keys[i].node, node))
            return &index->keys[i];
    }
    if (index->key_count == KEYS_MAX)
        return NULL;
    index->keys[index->key_count].node = node;
    return &index->keys[index->key_count++];
}

static void file_range(struct key *key, double low, double high, uint32_t place)
{
    struct range range = {low, high, .place = place};
    buffer_append(&key->ranges, MAP_KEY(range));
}

static bool file(struct condition_index *index, const struct expression *condition, uint32_t place)
{
    struct guard guard = {0};
    narrow_guard(expression_root(condition), &guard);
    struct key *key = guard.key ? key_for(index, guard.key) : NULL;
    if (!key)
        return false;
    buffer_append(&key->places, MAP_KEY(place));
    if (!guard.first)
        file_range(key, guard.low, guard.high, place);
    for (const struct node *node = guard.first; node && node != guard.end; node = node->next) {
        double real;
        if (read_number(node, &real)) {
            file_range(key, real, real, place);
            continue;
        }
        struct filed_text *filed = POOL_NEW(&index->pool, struct filed_text);
        *filed = (struct filed_text){map_remove(&key->texts, node->literal.text), place};
        map_put(&key->texts, node->literal.text, filed);
    }
    return true;
}

static int compare_lows(const void *first, const void *second)
{
    const struct range *a = first, *b = second;
    return (a->low > b->low) - (a->low < b->low);
}

static void sort_ranges(struct range *ranges, size_t count)
{
    if (count)
        qsort(ranges, count, sizeof *ranges, compare_lows);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t end = i;
        while (end && ranges[end - 1].high <= ranges[i].high)
            end = ranges[end - 1].higher_end;
        ranges[i].higher_end = end;
    }
}

struct condition_index *condition_index_new(const struct expression *const *conditions,
                                            size_t count)
{
    struct condition_index *index = memory_zeroed(sizeof *index);
    index->found = pool_zeroed(&index->pool, count * sizeof *index->found);
    index->found_by = pool_zeroed(&index->pool, count * sizeof *index->found_by);
    for (uint32_t place = 0; place < count; place++) {
        if (!conditions[place] || !file(index, conditions[place], place))
            index->found[index->unfiled_count++] = place;
    }
    for (struct key *key = index->keys; key < index->keys + index->key_count; key++)
        sort_ranges((struct range *)key->ranges.data, key->ranges.size / sizeof(struct range));
    return index;
}

void condition_index_destroy(struct condition_index **index)
{
    for (size_t i = 0; i < (*index)->key_count; i++) {
        buffer_release(&(*index)->keys[i].ranges);
        buffer_release(&(*index)->keys[i].places);
        map_release(&(*index)->keys[i].texts);
    }
    pool_release(&(*index)->pool);
    free(*index);
    *index = NULL;
}

size_t condition_index_size(const struct condition_index *index)
{
    size_t size = sizeof *index + index->pool.size;
    for (const struct key *key = index->keys; key < index->keys + index->key_count; key++)
        size += key->ranges.capacity + key->places.capacity + key->texts.count * 64;
    return size;
}

/* Searching */

static void add_found(struct condition_index *index, uint32_t place)
{
    if (index->found_by[place] != index->searches)
        index->found[index->found_count++] = place;
    index->found_by[place] = index->searches;
}

/* A binary search with no branch on the value, which the processor could not foresee. */
static size_t count_beginning_by(const struct range *ranges, size_t count, double value)
{
    size_t first = 0;
    for (; count > 1; count -= count / 2)
        first += (ranges[first + count / 2 - 1].low <= value) * (count / 2);
    return first + (count && ranges[first].low <= value);
}

static void find_ranges(struct condition_index *index, const struct range *ranges, size_t count,
                        double value)
{
    for (size_t end = count_beginning_by(ranges, count, value); end;) {
        const struct range *range = &ranges[--end];
        if (value <= range->high)
            add_found(index, range->place);
        else
            end = range->higher_end;
    }
}

static void find_by_key(struct condition_index *index, const struct key *key,
                        struct subject *subject)
{
    struct value room;
    struct number number;
    subject_begin(subject);
    const struct value *value = node_value(key->node, subject, &room);

    /* A time equals texts of many spellings; and a condition that is cut off must be seen to be. */
    if (value->type == VALUE_TIME || subject_is_exhausted(subject)) {
        for (size_t i = 0; i < key->places.size / sizeof(uint32_t); i++)
            add_found(index, ((const uint32_t *)key->places.data)[i]);
    } else if (value_as_number(value, &number)) {
        find_ranges(index, (const struct range *)key->ranges.data,
                    key->ranges.size / sizeof(struct range), number_as_real(number));
    } else if (value->type == VALUE_TEXT) {
        for (const struct filed_text *filed = map_get(&key->texts, value->text); filed;
             filed = filed->next)
            add_found(index, filed->place);
    }
}

struct candidates condition_index_find(struct condition_index *index, struct subject *subject)
{
    index->searches++;
    index->found_count = index->unfiled_count;
    for (size_t i = 0; i < index->key_count; i++)
        find_by_key(index, &index->keys[i], subject);
    return (struct candidates){index->found, index->found_count};
}
