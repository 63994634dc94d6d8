/* What the writer remembers of each recent origin: its highest few runs of stored counters. That
 * tells nearly every event from a duplicate without a look at the disk.
 *
 * The table is brought up to date only when a block is sealed. Until then the tail's own events say
 * the same, so a small append need not touch it. A zeroed horizon is empty. */
#pragma once

#include "base/list.h"
#include "channels/archive/store.h"

enum {
    HORIZON_ORIGINS = 65536, /* Beyond these, the one that has been silent longest is forgotten. */
    HORIZON_RUNS = 4,
};

struct horizon {
    struct map origins;
    struct list by_age;     /* The most recent last. */
    struct origin *current; /* The last to be found. */
    bool has_forgotten;
    int64_t forgotten_until; /* The latest publish time of an origin that was. */
};

void horizon_load(struct horizon *horizon, struct store *store);
void horizon_release(struct horizon *horizon);

enum recollection {
    NEVER_STORED,
    ONCE_STORED,
    PERHAPS_STORED,
};

enum recollection horizon_recall(struct horizon *horizon, const char *id, uint64_t counter,
                                 int64_t published);

/* Notes that the event is stored, at its seq. */
void horizon_note(struct horizon *horizon, const struct event *event);

/* Both of those at once, in the usual case: the event directly follows the last to be noted. False,
 * with nothing done, in any other. */
bool horizon_continue(struct horizon *horizon, const struct event *event);

/* For when some of what was stored may be lost. */
void horizon_doubt_all(struct horizon *horizon);

/* Forgets the origins that are too many, and writes those that changed. */
void horizon_save(struct horizon *horizon, struct store *store);
