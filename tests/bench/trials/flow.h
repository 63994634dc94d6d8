/* A stream of events at full speed: one thread publishes, and another serves every subscriber. */
#pragma once

#include "tests/bench/trials/trial.h"

struct flow;

/* Connects the publisher at the near end, and subscribes at the far end as the trial says. */
struct flow *flow_open(const struct entry *entry, struct chain chain);

/* Publishes for `duration`, and checks that each subscriber gets its share. Returns events
 * published per second, from the first publish to the last delivery. */
double flow_run(struct flow *flow, int64_t duration);
