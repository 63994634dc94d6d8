#include "filters/windows.h"

#include "base/clock.h"
#include "base/list.h"
#include "base/map.h"
#include "filters/expression/aggregation.h"

struct period {
    int64_t start, end;
};

/* One group of one window. */
struct group {
    struct list_node closed;
    struct period period;
    struct totals *totals;
    struct bytes topic;
    size_t size;
    size_t name_size;
    char name[]; /* The window's start and the group's key; then a NUL, and the topic. */
};

struct windows {
    struct window_terms terms;
    struct aggregation *aggregation;
    struct subject *subject;
    struct period recent; /* Most events fall where the last one did. */

    struct map open;
    size_t size;
    int64_t earliest_end;
    struct list closed;
    struct buffer name, row;
};

/* Periods. A window lasts while the zone's clocks stay between two multiples of its size, so a day
 * may have 23 or 25 hours. Only a window no longer than the step by which they go back comes twice.
 */

typedef __int128 wide_time;

static int64_t narrow(wide_time time)
{
    return time < INT64_MIN ? INT64_MIN : time > INT64_MAX ? INT64_MAX : (int64_t)time;
}

static wide_time round_down(wide_time time, int64_t unit)
{
    return time - (time % unit + unit) % unit;
}

static int64_t offset_at(const struct window_terms *terms, wide_time time)
{
    return zone_offset(terms->zone, (int64_t)(round_down(time, SECOND) / SECOND)) * SECOND;
}

static wide_time local_start(const struct window_terms *terms, wide_time time)
{
    return round_down(time + offset_at(terms, time), terms->size);
}

/* The first (`step` -1) or last (`step` 1) nanosecond of the window that holds `time`. */
static wide_time find_edge(const struct window_terms *terms, wide_time time, int step)
{
    wide_time start = local_start(terms, time);
    for (;;) {
        int64_t offset = offset_at(terms, time);
        wide_time edge = start - offset + (step > 0 ? terms->size - 1 : 0), beyond = edge + step;
        if (offset_at(terms, beyond) == offset)
            return edge;

        while (time + step != beyond) { /* Closes in on the change of the clocks. */
            wide_time middle = time + (beyond - time) / 2;
            *(offset_at(terms, middle) == offset ? &time : &beyond) = middle;
        }
        if (local_start(terms, beyond) != start ||
            terms->size <= llabs(offset_at(terms, beyond) - offset))
            return time;
        time = beyond;
    }
}

static struct period period_of(struct windows *windows, int64_t time)
{
    if (time < windows->recent.start || time >= windows->recent.end)
        windows->recent = (struct period){narrow(find_edge(&windows->terms, time, -1)),
                                          narrow(find_edge(&windows->terms, time, 1) + 1)};
    return windows->recent;
}

/* Groups */

static struct bytes name_of(const struct group *group)
{
    return (struct bytes){group->name, group->name_size};
}

static const char *key_of(const struct group *group)
{
    return group->name + sizeof group->period.start;
}

static struct group *open_group(struct windows *windows, struct period period, struct bytes topic)
{
    size_t name_size = windows->name.size;
    buffer_append_byte(&windows->name, '\0');
    buffer_append(&windows->name, topic);
    struct group *group = memory_zeroed(sizeof *group + windows->name.size);
    memcpy(group->name, windows->name.data, windows->name.size);
    group->name_size = name_size;
    group->topic = (struct bytes){group->name + name_size + 1, topic.size};
    group->period = period;
    group->totals = totals_new(windows->aggregation);
    map_put(&windows->open, name_of(group), group);
    if (period.end < windows->earliest_end)
        windows->earliest_end = period.end;
    return group;
}

static void weigh(struct windows *windows, struct group *group, struct bytes topic)
{
    enum {
        OVERHEAD = 96 /* Its share of the map, and the allocator's. */
    };
    size_t size =
        OVERHEAD + sizeof *group + group->name_size + topic.size + totals_size(group->totals);
    windows->size += size - group->size;
    group->size = size;
}

static void group_destroy(struct group **group)
{
    totals_destroy(&(*group)->totals);
    free(*group);
    *group = NULL;
}

static rn_status fail_evaluation(const char *what, struct error *error)
{
    return FAIL(error, RN_FAILED,
                "%s is too large for the by and select lists; see the limits in "
                "docs/expressions.md, and select less",
                what);
}

rn_status windows_add(struct windows *windows, const struct event *event, struct error *error)
{
    struct period period = period_of(windows, event->time);
    windows->name.size = 0;
    buffer_append(&windows->name, MAP_KEY(period.start));
    subject_set(windows->subject, event);
    if (!aggregation_key(windows->aggregation, windows->subject, &windows->name))
        return fail_evaluation("an event", error);

    struct group *group = map_get(&windows->open, buffer_bytes(&windows->name));
    if (!group)
        group = open_group(windows, period, event->topic);
    if (!bytes_equal(group->topic, event->topic))
        group->topic.size = 0;
    if (!totals_add(group->totals, windows->subject))
        return fail_evaluation("an event", error);
    weigh(windows, group, event->topic);
    if (windows->size > WINDOWS_MAX_SIZE)
        return FAIL(error, RN_REFUSED, "%zu open windows and groups pass the limit of %zu MiB",
                    windows->open.count, WINDOWS_MAX_SIZE / MIB);
    return RN_OK;
}

/* Closing */

static int compare_groups(const void *first, const void *second)
{
    const struct group *a = *(struct group *const *)first, *b = *(struct group *const *)second;
    if (a->period.start != b->period.start)
        return a->period.start < b->period.start ? -1 : 1;
    return strverscmp(key_of(a), key_of(b)); /* So that 9 comes before 10. */
}

static void close_until(struct windows *windows, int64_t time)
{
    struct group **ended = memory_resize(NULL, windows->open.count * sizeof *ended), *group;
    size_t count = 0;
    windows->earliest_end = NEVER;
    for (size_t position = 0; (group = map_next(&windows->open, &position));) {
        if (group->period.end <= time)
            ended[count++] = group;
        else if (group->period.end < windows->earliest_end)
            windows->earliest_end = group->period.end;
    }
    qsort(ended, count, sizeof *ended, compare_groups);
    for (size_t i = 0; i < count; i++) {
        map_remove(&windows->open, name_of(ended[i]));
        list_append(&windows->closed, &ended[i]->closed);
        windows->size -= ended[i]->size;
    }
    free(ended);
    if (windows->open.count == 0)
        map_release(&windows->open); /* One crowded window must not slow the search of all later. */
}

rn_status windows_take(struct windows *windows, int64_t time, struct event *row,
                       struct error *error)
{
    if (windows->closed.count == 0 && windows->open.count && time >= windows->earliest_end)
        close_until(windows, time);
    struct group *group = LIST_POP(&windows->closed, struct group, closed);
    if (!group)
        return RN_END;

    struct row_heading heading = {group->period.start, group->period.end, windows->terms.zone,
                                  bytes_of(key_of(group))};
    windows->row.size = windows->name.size = 0;
    bool fits = totals_write(group->totals, heading, windows->subject, &windows->row);
    buffer_append(&windows->name, group->topic);
    *row = (struct event){.time = heading.start,
                          .topic = buffer_bytes(&windows->name),
                          .payload = buffer_bytes(&windows->row)};
    group_destroy(&group);
    return fits ? RN_OK : fail_evaluation("a window's row", error);
}

struct bytes windows_sample(struct windows *windows)
{
    struct totals *none = totals_new(windows->aggregation);
    windows->row.size = 0;
    totals_write(none, (struct row_heading){0}, windows->subject, &windows->row);
    totals_destroy(&none);
    return buffer_bytes(&windows->row);
}

rn_status windows_new(struct window_terms terms, struct windows **windows, struct error *error)
{
    if (terms.size <= 0)
        return FAIL(error, RN_INVALID, "a window cannot be empty; give it a size such as 5m or 1h");
    struct aggregation *aggregation;
    struct bytes select = bytes_of(terms.select ? terms.select : "count(*) AS n");
    if (aggregation_compile(bytes_of(terms.by), select, &aggregation, error) != RN_OK)
        return RN_INVALID;
    *windows = memory_resize(NULL, sizeof **windows);
    **windows = (struct windows){.terms = terms,
                                 .aggregation = aggregation,
                                 .subject = subject_new(),
                                 .earliest_end = NEVER};
    return RN_OK;
}

void windows_destroy(struct windows **windows_pointer)
{
    struct windows *windows = *windows_pointer;
    if (!windows)
        return;
    struct group *group;
    for (size_t position = 0; (group = map_next(&windows->open, &position));)
        group_destroy(&group);
    while ((group = LIST_POP(&windows->closed, struct group, closed)))
        group_destroy(&group);
    map_release(&windows->open);
    aggregation_destroy(&windows->aggregation);
    subject_destroy(&windows->subject);
    buffer_release(&windows->name);
    buffer_release(&windows->row);
    free(windows);
    *windows_pointer = NULL;
}
