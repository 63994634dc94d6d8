/* A trial: one seed's network, with its traffic and its troubles, from start to audit. */
#pragma once

#include "tests/sim/clients.h"

struct outcome {
    struct error fault; /* Empty if every rule was kept. */
    uint64_t digest;
    struct tally tally;
};

/* The brokers' logs go nowhere unless it is traced. */
struct outcome trial_run(uint64_t seed, enum plant plant, bool is_traced);
