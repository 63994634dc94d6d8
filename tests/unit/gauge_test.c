#include "connectors/wire/gauge.h"
#include "tests/support/dice.h"

#include <criterion/criterion.h>
#include <stdlib.h>

/* A peer whose clock leads, and drifts, at the end of a line. */
struct line {
    struct gauge gauge;
    struct dice dice;
    int64_t now, lead, parts_per_million;
};

static int64_t up_to(struct line *line, int64_t most)
{
    return (int64_t)dice_below(&line->dice, (uint64_t)most + 1);
}

/* One exchange, two seconds after the last. Returns how wrong the gauge is then. */
static int64_t exchange(struct line *line, int64_t out, int64_t back)
{
    line->now += 2 * SECOND;
    line->lead += 2 * line->parts_per_million * MICROSECOND;
    gauge_take(&line->gauge, line->now, line->now + out + line->lead, line->now + out + back);
    return llabs(line->gauge.lead - line->lead);
}

Test(gauge, is_never_further_off_than_it_says_whatever_the_delays)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct line line = {.dice = {seed}};
        line.lead = up_to(&line, 200 * SECOND) - 100 * SECOND;
        int64_t out = up_to(&line, 50 * MILLISECOND), back = up_to(&line, 50 * MILLISECOND);
        int64_t queue = up_to(&line, SECOND);
        for (int i = 0; i < 100; i++) {
            int64_t going = out + up_to(&line, queue), coming = back + up_to(&line, queue / 9);
            int64_t wrong = exchange(&line, going, coming);
            struct estimate estimate = gauge_estimate(&line.gauge, 0);
            cr_assert_leq(wrong, estimate.error, "seed %d", (int)seed);
            cr_assert_eq(estimate_or_own(estimate, line.lead), line.lead);
        }
    }
}

Test(gauge, a_day_of_queues_in_either_direction_does_not_spoil_it)
{
    struct line line = {.lead = -7 * SECOND};
    cr_assert_eq(exchange(&line, 20 * MILLISECOND, 20 * MILLISECOND), 0);
    int64_t worst = 0;
    for (int i = 0; i < 43200; i++) {
        int64_t queue = 100 * MILLISECOND + up_to(&line, SECOND);
        bool outward = i < 30000;
        worst |= exchange(&line, 20 * MILLISECOND + (outward ? queue : 0),
                          20 * MILLISECOND + (outward ? 0 : queue));
    }
    cr_assert_eq(worst, 0);
}

Test(gauge, follows_a_drifting_clock_through_jitter_and_bursts)
{
    for (uint64_t seed = 0; seed < 20; seed++) {
        struct line line = {.dice = {seed}, .parts_per_million = seed % 2 ? 100 : -100};
        for (int i = 0; i < 1000; i++) {
            int64_t burst = dice_one_in(&line.dice, 3) ? up_to(&line, 500 * MILLISECOND) : 0;
            int64_t out = 30 * MILLISECOND + up_to(&line, 2 * MILLISECOND) + burst;
            int64_t wrong = exchange(&line, out, 30 * MILLISECOND + up_to(&line, 2 * MILLISECOND));
            cr_assert(i < 10 || wrong < 3 * MILLISECOND, "seed %d, step %d", (int)seed, i);
        }
    }
}

Test(gauge, one_quick_trip_mends_a_slow_start_and_a_sleep)
{
    struct line line = {.lead = 3 * SECOND};
    cr_assert_eq(exchange(&line, SECOND, 0), SECOND / 2);
    cr_assert_eq(exchange(&line, MILLISECOND, MILLISECOND), 0);
    line.lead += 3600 * SECOND;
    cr_assert_eq(exchange(&line, MILLISECOND, MILLISECOND), 0);
}

Test(gauge, an_offset_counts_only_beyond_its_error)
{
    struct estimate estimate = {.epoch = 50 * MILLISECOND, .error = 5 * MILLISECOND};
    cr_assert_eq(estimate_or_own(estimate, 46 * MILLISECOND), 46 * MILLISECOND);
    cr_assert_eq(estimate_or_own(estimate, 44 * MILLISECOND), 50 * MILLISECOND);
    cr_assert_eq(estimate_or_own(estimate, 56 * MILLISECOND), 50 * MILLISECOND);
}

Test(gauge, readings_that_no_clock_shows_are_turned_away)
{
    struct clocks clocks;
    cr_assert_not(clocks_from(UINT64_MAX, 1, &clocks));
    cr_assert_not(clocks_from(1, INT64_MAX, &clocks));
    cr_assert(clocks_from(5, 2, &clocks));
    cr_assert_eq(clocks.epoch, -3);
}
