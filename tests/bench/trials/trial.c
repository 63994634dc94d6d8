#include "tests/bench/trials/trial.h"

#include <inttypes.h>
#include <stdlib.h>

struct chain chain_start(const struct driver *driver, unsigned hops)
{
    struct server first = hops ? driver->start_linked(NULL) : driver->start(), last = first;
    for (unsigned i = 0; i < hops; i++)
        last = driver->start_linked(&last);
    return (struct chain){first.port, last.port};
}

void chain_settle(const struct driver *driver, struct chain chain)
{
    if (chain.near != chain.far && driver->await_interest) {
        driver->await_interest(chain.near, chain.far);
        driver->await_interest(chain.far, chain.near);
    }
}

void expect_tally(struct tally tally, uint64_t events, size_t size)
{
    if (tally.events != events || tally.bytes != events * size)
        fail("%" PRIu64 " events of %" PRIu64 " bytes in all arrived, not %" PRIu64 " of %" PRIu64,
             tally.events, tally.bytes, events, events * size);
}

double per_second(uint64_t count, int64_t duration)
{
    return (double)count * SECOND / (double)duration;
}

static int compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double percentile(double *values, size_t count, double fraction)
{
    qsort(values, count, sizeof *values, compare);
    double place = fraction * (double)(count - 1);
    size_t below = (size_t)place, above = below + 1 < count ? below + 1 : below;
    return values[below] + (values[above] - values[below]) * (place - (double)below);
}
