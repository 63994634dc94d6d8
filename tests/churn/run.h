/* What a run is made of, and what it leaves for the report. */
#pragma once

#include "tests/churn/traffic.h"

/* Some brokers are struck and restored, and then the network has time to recover. */
struct wave {
    const char *name;
    int64_t start, restored, recovered; /* The last is NEVER if it did not. */
    bool *victims;                      /* For each broker. */
    struct wave *next;
};

struct run {
    struct dice dice;
    struct fleet fleet;
    struct traffic traffic;
    struct wave *waves;
};

/* Prints the waves, the brokers' memory and the account. The traffic must have ended, and the
 * brokers not yet. Returns whether the run has passed. */
bool run_report(const struct run *run);
