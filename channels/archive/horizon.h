/* The last stored counter of each recent origin, by which a resent event is recognised.
 *
 * The table is brought up to date only when a block is sealed. Until then the tail's own events say
 * the same, so a small append need not touch it. A zeroed horizon is empty. */
#pragma once

#include "base/list.h"
#include "channels/archive/store.h"

enum {
    HORIZON_ORIGINS = 65536 /* Beyond these, the one that has been silent longest is forgotten. */
};

struct horizon {
    struct map origins;
    struct list by_age; /* The most recent last. */
};

void horizon_load(struct horizon *horizon, struct store *store);
void horizon_release(struct horizon *horizon);

/* False for a duplicate. Otherwise notes that the event is stored at `seq`. */
bool horizon_admit(struct horizon *horizon, const struct event *event, uint64_t seq);

/* Forgets the origins that are too many, and writes those that changed. */
void horizon_save(struct horizon *horizon, struct store *store);
