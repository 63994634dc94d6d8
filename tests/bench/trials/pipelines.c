/* An adaptive pipeline against fixed orders of the same five filters. They run in this process, so
 * that no source or sink dilutes the difference. */
#include "filters/pipeline.h"
#include "tests/bench/readings.h"
#include "tests/bench/trials/trial.h"

enum {
    FILTER_COUNT = 5,
    ORDER_COUNT = 120,
    FINALISTS = 4,
    BATCH = 256,
    ROUNDS = 41,
};

#define TIME_TO_ADAPT SECOND

static const char *const filter_texts[FILTER_COUNT][3] = {
    {"regex", "pattern", "\"(hall|kitchen)-\\d+\""},
    {"where", "test", "temp >= 20"},
    {"where", "test", "battery < 20"},
    {"where", "test", "abs(humidity - 50) + abs(temp - 20) / 10 < 16"},
    {"where", "test", "sensor NOT LIKE '%-0_'"},
};

struct contender {
    struct filter filters[FILTER_COUNT];
    struct pipeline *pipeline;
    double time, times[ROUNDS];
};

struct course {
    struct readings readings;
    struct passage *passage;
    uint64_t accepted; /* By every order, once one has run. */
};

static struct filter read_filter(struct checker *checker, const char *const *text)
{
    const struct filter_kind *const *kind = filter_kinds;
    while (strcmp((*kind)->descriptor.name, text[0]) != 0)
        kind++;
    struct xml_attribute attribute = {text[1], text[2], {.file = "bench"}};
    struct xml_element element = {"filter", attribute.place, &attribute, .attribute_count = 1};
    struct filter filter = {*kind, settings_read(checker, &(*kind)->descriptor, &element),
                            .name = text[0]};
    if (checker->mistakes.count)
        fail("the filter %s is wrong", text[2]);
    return filter;
}

static void enter(struct contender *contender, bool is_adaptive)
{
    struct error error;
    if (pipeline_new(&(struct pipeline_plan){contender->filters, FILTER_COUNT, is_adaptive},
                     &contender->pipeline, &error) != RN_OK)
        fail("%s", error.message);
}

static void enter_every_order(struct contender *contenders)
{
    struct checker *checker = memory_zeroed(sizeof *checker);
    struct filter filters[FILTER_COUNT];
    for (size_t i = 0; i < FILTER_COUNT; i++)
        filters[i] = read_filter(checker, filter_texts[i]);
    for (size_t order = 0; order < ORDER_COUNT; order++) {
        struct filter *own = memcpy(contenders[order].filters, filters, sizeof filters);
        for (size_t left = FILTER_COUNT, digits = order; left > 1; digits /= left--) {
            struct filter swapped = own[left - 1];
            own[left - 1] = own[digits % left];
            own[digits % left] = swapped;
        }
        enter(&contenders[order], false);
    }
}

/* Once over the readings. */
static double time_lap(struct course *course, struct pipeline *pipeline)
{
    uint64_t accepted = 0;
    int64_t start = clock_steady();
    for (size_t i = 0; i < course->readings.count; i++) {
        if (i % BATCH == 0)
            course->passage->now = clock_steady();
        passage_begin(course->passage,
                      &(struct event){.payload = reading_at(&course->readings, i)});
        accepted += pipeline_apply(pipeline, course->passage) == VERDICT_PASS;
    }
    if (!accepted || (course->accepted && accepted != course->accepted))
        fail("the orders do not accept the same readings");
    course->accepted = accepted;
    return (double)(clock_steady() - start);
}

static int compare_times(const void *first, const void *second)
{
    const struct contender *a = first, *b = second;
    return (a->time > b->time) - (a->time < b->time);
}

/* They take turns, and each is judged by its median. A turn is long enough to hold its fair share
 * of an adaptive pipeline's sampling. */
static void race(struct course *course, struct contender *contenders, size_t count, size_t rounds,
                 size_t laps)
{
    for (size_t round = 0; round < rounds; round++) {
        for (struct contender *each = contenders; each < contenders + count; each++) {
            each->times[round] = 0;
            for (size_t lap = 0; lap < laps; lap++)
                each->times[round] += time_lap(course, each->pipeline) / (double)laps;
        }
    }
    for (struct contender *each = contenders; each < contenders + count; each++)
        each->time = percentile(each->times, rounds, 0.5);
}

static void rank(struct course *course, struct contender *contenders)
{
    race(course, contenders, ORDER_COUNT, 3, 1);
    qsort(contenders, ORDER_COUNT, sizeof *contenders, compare_times);
    race(course, contenders, FINALISTS, ROUNDS, 1);
    qsort(contenders, FINALISTS, sizeof *contenders, compare_times);
}

/* The batteries run low, so that the strictest filter passes all; and the air gets damp, so that a
 * lax one passes few. */
static void shift(struct course *course)
{
    for (size_t i = 0; i < course->readings.count; i++) {
        struct bytes reading = reading_at(&course->readings, i);
        ((char *)memmem(reading.data, reading.size, "\"battery\":", 10))[10] = '1';
        if (i % 20)
            ((char *)memmem(reading.data, reading.size, "\"humidity\":", 11))[11] = '9';
    }
    course->accepted = 0;
}

static void let_adapt(struct course *course, struct pipeline *pipeline)
{
    for (int64_t end = clock_steady() + TIME_TO_ADAPT; clock_steady() < end;)
        time_lap(course, pipeline);
}

static struct figures measure_from(const struct entry *entry, size_t start, bool shifts)
{
    struct course course = {readings_make(entry->trial->size), .passage = passage_new()};
    struct contender contenders[ORDER_COUNT], pair[2];
    enter_every_order(contenders);
    rank(&course, contenders);
    pair[0] = contenders[start];
    enter(&pair[0], true);
    let_adapt(&course, pair[0].pipeline);
    if (shifts) {
        shift(&course);
        rank(&course, contenders);
        let_adapt(&course, pair[0].pipeline);
    }
    pair[1] = contenders[0];
    race(&course, pair, 2, ROUNDS, 10);
    return (struct figures){{per_second(course.readings.count, (int64_t)pair[0].time),
                             per_second(course.readings.count, (int64_t)pair[1].time)}};
}

struct figures measure_adapting(const struct entry *entry)
{
    return measure_from(entry, ORDER_COUNT - 1, false);
}

struct figures measure_readapting(const struct entry *entry)
{
    return measure_from(entry, ORDER_COUNT - 1, true);
}

struct figures measure_adapting_in_vain(const struct entry *entry)
{
    return measure_from(entry, 0, false);
}
