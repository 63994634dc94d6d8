#include "connectors/wire/gauge.h"

#include "connectors/wire/message.h"

#include <stdlib.h>

/* Two clocks are never read at quite the same moment. */
#define READING_ERROR (100 * MICROSECOND)

#define TIME_MAX (SECOND * 86400 * 73049) /* The end of 2169. */

enum {
    SMOOTHING = 8 /* As in TCP. */
};

bool clocks_from(uint64_t uptime, uint64_t time, struct clocks *clocks)
{
    if (uptime > UPTIME_MAX || time == 0 || time > TIME_MAX)
        return false;
    *clocks = (struct clocks){(int64_t)uptime, (int64_t)time - (int64_t)uptime};
    return true;
}

void clocks_append(struct buffer *options, uint64_t uptime, uint64_t time)
{
    char value[2 * VARINT_MAX_SIZE], *end = put_varint(put_varint(value, uptime), time);
    options_append(options, "clock", (struct bytes){value, (size_t)(end - value)});
}

bool clocks_find(struct bytes options, struct clocks *clocks)
{
    struct reader value = reader_of(options_find(options, "clock"));
    uint64_t uptime = read_varint(&value), time = read_varint(&value);
    return clocks_from(uptime, time, clocks);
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
