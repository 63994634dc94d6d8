/* One mesh, run on the caller's thread by a virtual clock, and cut off from the world: its sources
 * and sinks are stood in for, and it has no broker and no data folder. */
#pragma once

#include "slets/meshes.h"
#include "slets/plan/plan.h"

struct rehearsal {
    /* The caller sets these. `watch` sees every item of every channel. */
    int64_t now;
    void (*watch)(struct rehearsal *rehearsal, const struct channel_plan *channel,
                  const struct event *item);

    struct meshes *meshes;
    struct mesh_plan plan;
    struct list plans;
    struct runner *giver;
};

/* After a success, it must be ended. */
rn_status rehearsal_begin(struct rehearsal *rehearsal, const struct mesh_plan *plan,
                          struct error *error);

/* Puts an item into a channel or, for NULL, gives it to the sources that subscribe to its topic. */
void rehearsal_give(struct rehearsal *rehearsal, const char *channel, const struct event *item);

/* Moves the clock on, and fires the timers on the way. It never goes back. */
rn_status rehearsal_advance(struct rehearsal *rehearsal, int64_t time, struct error *error);

/* Has the slets give out what they hold, as the end of `run --once` does. */
struct meshes_outcome rehearsal_end(struct rehearsal *rehearsal);

/* For the runtime: what runs in the place of a slet. */
const struct slet_kind *rehearsal_kind(const struct slet_plan *plan);
