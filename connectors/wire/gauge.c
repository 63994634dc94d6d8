#include "connectors/wire/gauge.h"

#include <stdlib.h>

/* Two clocks are never read at quite the same moment. */
#define READING_ERROR (100 * MICROSECOND)

#define YEAR (SECOND * 86400 * 365)
#define UPTIME_MAX (40 * YEAR)
#define TIME_MAX (200 * YEAR)

enum {
    SMOOTHING = 8 /* As in TCP. */
};

bool reading_from(uint64_t uptime, uint64_t time, struct reading *reading)
{
    if (uptime > UPTIME_MAX || time > TIME_MAX)
        return false;
    *reading = (struct reading){(int64_t)uptime, (int64_t)time - (int64_t)uptime};
    return true;
}

void gauge_take(struct gauge *gauge, int64_t sent, int64_t uptime, int64_t received)
{
    int64_t trip = received > sent ? received - sent : 0;
    if (!gauge->has_measured)
        *gauge = (struct gauge){.has_measured = true, .least_trip = trip, .round_trip = trip};
    if (trip < gauge->least_trip)
        gauge->least_trip = trip;
    gauge->round_trip += (trip - gauge->round_trip) / SMOOTHING;

    int64_t at_least = uptime - received + gauge->least_trip / 2;
    int64_t at_most = at_least + trip - gauge->least_trip;
    if (gauge->lead < at_least)
        gauge->lead = at_least;
    if (gauge->lead > at_most)
        gauge->lead = at_most;
}

struct estimate gauge_estimate(const struct gauge *gauge, int64_t peers_epoch)
{
    return (struct estimate){peers_epoch + gauge->lead, (gauge->least_trip + 1) / 2};
}

int64_t estimate_or_own(struct estimate estimate, int64_t own_epoch)
{
    bool agrees = llabs(estimate.epoch - own_epoch) <= estimate.error + READING_ERROR;
    return agrees ? own_epoch : estimate.epoch;
}
