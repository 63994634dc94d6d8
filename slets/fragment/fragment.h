/* A fragment: the part of a deployed mesh that runs at one place. It is always durable.
 *
 * An edge carries a channel from one fragment to another, each item once and in order. Its outlet
 * numbers the items, and is not done with them until its inlet says that a checkpoint has them.
 * Like any sink, an outlet gets only what a checkpoint of its own fragment has. So either end can
 * start again from its last checkpoint, anywhere, and moving a fragment is no more than that. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <jansson.h>

struct fragment_terms {
    uint64_t epoch;      /* Higher than at any place where it has run before. */
    const json_t *rules; /* By edge, those through which it sends: packed, in base64. */

    /* For one that can move; else NULL, and its checkpoints go to the data folder. Both may wait.
     * load() is called once, when all is open; from then on it is this one that runs. */
    rn_status (*load)(void *context, struct buffer *checkpoint, struct error *error);
    rn_status (*store)(void *context, struct bytes checkpoint, struct bytes marks,
                       struct error *error);
    void *context;
};

struct slet_kind;
extern const struct slet_kind edge_inlet, edge_outlet;

/* Brings a channel's home what was published to it elsewhere. Like `pub`, it counts as no writer,
 * and its items go on to the other fragments. */
extern const struct slet_kind edge_feed_inlet;
