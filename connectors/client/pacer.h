/* Holds events, and releases them at the spacing of their event times. It reads no clock: every
 * `now` is the caller's steady time. docs/library.md states the rules. */
#pragma once

#include "channels/event.h"

struct pacer;

/* "2", "0.5" or "60x". Fails with RN_INVALID. */
rn_status pacer_parse_speed(struct bytes text, double *speed, struct error *error);

/* For a replay: events keep their order, and event time runs `speed` times as fast. */
struct pacer *pacer_at_speed(double speed);

/* For live events: they are put in order of time, and held for `delay` so that they can be. */
struct pacer *pacer_with_delay(int64_t delay);

void pacer_destroy(struct pacer **pacer);

/* The caller adds little more to a full pacer, until it has taken some. */
bool pacer_is_full(const struct pacer *pacer);

/* Copies an event that arrived at `now`. */
void pacer_hold(struct pacer *pacer, const struct event *event, int64_t now);

/* When the next event is due, or NEVER if none is held. */
int64_t pacer_due(const struct pacer *pacer);

/* The next event, for free(); or NULL if none is due. */
struct event *pacer_take(struct pacer *pacer, int64_t now);
