/* Estimates how far a peer's clock is ahead of this side's, from round trips, as NTP does.
 *
 * The quickest trip so far sets the estimate, taking its two ways as equally long. A slower one
 * has queued somewhere, so it moves the estimate only as far as it proves it wrong, which is how
 * drift is followed. However busy the connection, a steady lead is known to within half of the
 * quickest trip. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"

#define UPTIME_MAX (SECOND * 86400 * 365 * 40)

/* A peer's clocks at one moment. Its uptime never steps, so that is what a gauge follows. */
struct clocks {
    int64_t uptime;
    int64_t epoch; /* Its time of day, less that. */
};

/* A zeroed one has measured nothing. */
struct gauge {
    bool has_measured;
    int64_t lead;       /* The peer's uptime, less this side's clock. */
    int64_t least_trip; /* Ever. */
    int64_t round_trip; /* Smoothed. */
};

/* False if no clock could show these, as sent by a peer. Sums of those that pass cannot overflow.
 */
bool clocks_from(uint64_t uptime, uint64_t time, struct clocks *clocks);

/* The same two numbers, as an option of a message. */
void clocks_append(struct buffer *options, uint64_t uptime, uint64_t time);
bool clocks_find(struct bytes options, struct clocks *clocks);

/* The peer's uptime was `uptime` at some moment between this side's `sent` and `received`. */
void gauge_take(struct gauge *gauge, int64_t sent, int64_t uptime, int64_t received);

/* An epoch is what turns a clock that never steps into the time of day. This is the peer's, for
 * this side's clock. */
struct estimate {
    int64_t epoch, error;
};

struct estimate gauge_estimate(const struct gauge *gauge, int64_t peers_epoch);

/* The epoch to go by: the system's own if the estimate cannot tell the two apart, so that machines
 * which agree stay exact. */
int64_t estimate_or_own(struct estimate estimate, int64_t own_epoch);
