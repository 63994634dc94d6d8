/* All the meshes of a node, running on a thread of their own. See docs/meshes.md.
 *
 * Their slets are clients of the node's broker, so it must be routing from before meshes_start()
 * until after meshes_stop(). Those two block, and do not belong on the routing thread. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/list.h"
#include "slets/taps.h"

#include <jansson.h>

struct meshes;

/* What it points to must outlive the meshes. */
struct meshes_setup {
    const struct list *plans; /* A config's `meshes`. There may be none. */

    /* NULL, or what the plans lie in. As with meshes_reload(), it is released when no slet needs
     * it, which for a service that is stuck may be after meshes_destroy(). */
    void *owner;
    void (*release)(void *owner);

    void *zeromq;         /* The broker's context, */
    const char *endpoint; /* and its inproc:// endpoint. */
    const char *data;     /* The data folder; with NULL, nothing is kept on disk. */

    /* What the node records. A mesh that reads any of it keeps its state in the data folder. */
    const struct record_rule *records;
    size_t record_count;

    const char *node_name; /* In full. */
    struct taps *taps;     /* NULL if nobody can reach the meshes from outside. */

    const struct fragment_terms *fragment; /* NULL unless its one mesh is part of a deployed one. */
    struct rehearsal *rehearsal; /* NULL, except for `runnel test`: see runtime/rehearsal.h. */

    /* NULL, except for `run --once`. Sources that poll then take one reading. It is called once, on
     * the meshes' thread, when the finite sources have ended, all that they caused has passed
     * through every mesh, by way of topics too, and all output is written or confirmed. */
    void (*on_drained)(void *context);
    void *context;
};

/* Returns once every file is open and every subscription is in effect. No item flows yet. */
rn_status meshes_start(const struct meshes_setup *setup, struct meshes **started,
                       struct error *error);

/* Lets the sources emit. Any thread may call, and it does not block. */
void meshes_begin(struct meshes *meshes);

/* Gives the network's time of day, less clock_steady(). Any thread may call. */
void meshes_set_epoch(struct meshes *meshes, int64_t epoch);

/* Makes the meshes agree with new plans, and appends a line for each change. If a new slet cannot
 * be opened, it fails and nothing changes. The plans lie in `owner`, which is released when no slet
 * needs it any more, on any thread. It blocks; one call at a time, and none after meshes_stop(). */
rn_status meshes_reload(struct meshes *meshes, const struct list *plans, void *owner,
                        void (*release)(void *owner), struct buffer *changes, struct error *error);

/* A new array of {"name", "slets": [], "channels": []}. Any thread may call until meshes_destroy(),
 * and it waits for nothing but a change of the graph. */
json_t *meshes_status(struct meshes *meshes);

/* Totals since the start. Their causes are in the log. */
struct meshes_outcome {
    uint64_t rejected; /* Items that a slet could not use, or that the broker refused. */
    uint64_t errors;   /* Gaps, and failures to read or write. */
    bool drained;      /* False if the stop had to abandon items. */
};

/* Stops the sources, gives the items under way up to five seconds to arrive, and closes every slet.
 * Call it once, whether or not meshes_begin() was called. */
struct meshes_outcome meshes_stop(struct meshes *meshes);

/* Other ways for a fragment to stop. Choose one before meshes_stop(). */
enum ending {
    ENDING_USUAL,
    ENDING_AT_ONCE,  /* As if it had crashed: another goes on from its last checkpoint. */
    ENDING_FOR_GOOD, /* It gives out all that it holds, and waits for the next fragments to have it.
                      */
};

void meshes_choose_ending(struct meshes *meshes, enum ending ending);

/* The processor time that their thread has used. Any thread may call until meshes_stop(). */
int64_t meshes_processor_time(const struct meshes *meshes);

/* After meshes_stop(). */
void meshes_destroy(struct meshes **meshes);
