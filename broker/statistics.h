/* Rates, and the broker's status as an event under $SYS/. */
#pragma once

#include <stdint.h>

struct broker;

/* How fast a counter rose between the last two sweeps. */
struct meter {
    uint64_t reading;
    uint64_t rate; /* For each second. */
};

struct statistics {
    int64_t read_at;
    struct meter published, delivered, dropped;
};

/* Once a second. It publishes only while somebody in the network wants that. */
void statistics_sweep(struct broker *broker);
