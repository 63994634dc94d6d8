/* What a kind of slet implements, and what it may ask of the runtime. A new kind is one file, and
 * one row of the table in kinds.c.
 *
 * All slets of a node take turns on one thread, so none may wait. The runtime calls a slet; a slet
 * never calls another. What it emits is queued, and delivered once it has returned. The instances
 * of a slet with `parallel` have threads of their own, so two processors share nothing that
 * changes. */
#pragma once

#include "channels/buffer/window.h"
#include "filters/pipeline.h"
#include "slets/items.h"

struct query;
struct uri;

/* What all the slets of a node have in common. */
struct slet_host {
    bool once;               /* A source that would poll for ever takes one reading. */
    struct passage *passage; /* For any slet, until it returns. */
    const struct fragment_terms *fragment; /* NULL unless they are part of a deployed mesh. */
    const struct slet *stdout_holder;      /* The one that is halfway through a line, if any. */
};

struct slet {
    const struct setting *settings;        /* In the order of its kind's properties. */
    const struct setting *const *children; /* Those of each child element. Ends with NULL, or is. */
    const struct filter_kind *filter;      /* If its kind is a filter's. */
    const struct pipeline_plan *filters;   /* If its kind holds <filter> elements. */
    const char *const *inputs, *const *outputs; /* Its ports' names. Each ends with NULL, or is. */
    const struct slet_kind *kind;
    struct slet_host *host;
    int64_t retired_at; /* By slet_time(), if it has been removed or replaced; else 0. */
    void *state;        /* The kind's own; zeroed at first. */
};

enum progress {
    SLET_WAITING, /* Found nothing more to do. */
    SLET_BUSY,    /* Did something, and wants another turn. */
    SLET_ENDED,   /* Will never emit again. */
};

/* The window that an input port needs. It shares its items with the channel's buffer and with the
 * windows of other ports, and has the channel's bounds on bytes and keys. */
struct port_need {
    uint64_t count;               /* For each key. With 0, items stay until the slet lets go. */
    const struct expression *per; /* The key, or NULL. */
    bool is_notified;             /* New items bring a turn of work(), in place of receive(). */
};

enum nature {
    NATURE_STATEFUL,
    NATURE_STATELESS, /* What it emits for an item depends on that alone, and leaves at once. */
    NATURE_PASSING,   /* Stateless, and it changes no item. */
};

/* The descriptor's ports make it a source (outputs only), a sink (inputs only) or a processor. Any
 * function may be NULL if the kind has no use for it. */
struct slet_kind {
    struct descriptor descriptor;
    size_t state_size;

    /* What stands in for a source or a sink in `runnel test`; for NULL, one that does nothing. A
     * source's stand-in receives all that the test publishes. */
    const struct slet_kind *in_tests;
    const struct descriptor *child; /* Of the elements that it may hold, such as <rule>. */

    /* Refuses settings that do not go together. The slet has only its settings, children and ports.
     */
    rn_status (*check)(const struct slet *slet, struct error *error);

    /* Before anything flows; it may wait. close() follows even if it fails. */
    rn_status (*open)(struct slet *slet, struct error *error);
    void (*close)(struct slet *slet);

    /* Whether an input port needs a window, and which. It is asked before open(). A kind that has
     * this must have a channel on each of its ports. */
    bool (*needs)(const struct slet *slet, size_t port, struct port_need *need);

    /* Borrows the items; items_share() keeps them. */
    void (*receive)(struct slet *slet, size_t port, struct items *items);

    /* A bounded piece of work, after a wake. A source gets its first turn unasked, and none while a
     * slet that it feeds is backlogged. */
    enum progress (*work)(struct slet *slet);

    /* Marks a source that never ends, and that other slets can feed by way of the broker. True once
     * its next turn is sure to find whatever has been published for it. It may wait briefly. Once
     * retired, such a source goes on until it has all that came before, and then ends. */
    bool (*catch_up)(struct slet *slet);

    /* Marks a source that answers pulls; see query/query.h. It goes by the settings alone, and may
     * wait briefly. */
    rn_status (*pull)(struct slet *slet, struct query *query, struct error *error);

    /* Of a source: the channel at another node that answers pulls for it, or NULL. */
    const struct uri *(*pulls_from)(const struct slet *slet);

    /* Of a processor, by its settings and ports; stateful if NULL. A pull goes through any other,
     * by way of a copy that may only emit and reject. */
    enum nature (*nature)(const struct slet *slet);

    /* No more items may come, so it gives out what it is holding back, such as open windows. */
    void (*finish)(struct slet *slet);
    bool is_outward;          /* It sends items to a server, where nothing stays confined. */
    bool saves_its_load;      /* Its load counts all that it holds, and save() keeps all that. */
    bool is_finished_at_stop; /* Even in a durable mesh, as save() cannot keep what it holds. */

    /* A slet that replaces one of its kind may go on from that one's state. It has been opened, and
     * has received nothing. If this returns false, the old one is finished instead. */
    bool (*inherit)(struct slet *slet, struct slet *old);

    /* Gives up the items that it has received and not dealt with, always just before it is closed.
     * They go to its replacement, or to itself after a restart. */
    void (*surrender)(struct slet *slet, struct items **items);

    /* Only for a kind whose output depends on earlier items. restore() follows open(), and fails
     * if the bytes do not fit the present settings. It is not called for no bytes.
     *
     * A sink of a durable mesh uses these to write each item once. Its save() is called only when
     * it has LOAD_NONE; it syncs its output and says where that ends, or calls slet_crash(). After
     * restore(), it is given the items that followed that save(), in the same order, and skips
     * those that it finds it has written. Any other sink may get some twice. */
    void (*save)(struct slet *slet, struct buffer *state);
    rn_status (*restore)(struct slet *slet, struct bytes state, struct error *error);

    /* Whether a source can go on from what it saves, missing nothing. That makes its mesh durable.
     * It goes by the settings alone. */
    bool (*can_resume)(struct slet *slet);

    /* What its last save() gave is now in a checkpoint. */
    void (*checkpointed)(struct slet *slet);
    bool is_edge, stands_for_pub; /* See fragment/fragment.h. */

    /* A plug-in's kind is described anew by each reading of the config, and this is what stays. */
    const void *origin;
};

static inline bool slet_kinds_match(const struct slet_kind *one, const struct slet_kind *other)
{
    return one == other || (one->origin && one->origin == other->origin);
}

/* Ends with NULL. */
extern const struct slet_kind *const slet_kinds[];

/* Runs any kind of filter as a processor. */
extern const struct slet_kind filter_slet;

/* Takes the items over, if there are any, for every channel on that output port. */
void slet_emit(struct slet *slet, size_t port, struct items **items);

/* Whether any channel is on that output port. */
bool slet_is_connected(struct slet *slet, size_t port);

/* Whether a source of its mesh is paused, so that a silence may not be the world's. */
bool slet_is_starved(struct slet *slet);

/* An inherit() for a kind whose restore() changes nothing if the bytes are of other settings. */
bool slet_inherit_saved(struct slet *slet, struct slet *old);

/* A port that has a window. The slet may read all of it, mark items and let go of them. A window
 * may change whenever the slet emits or returns. */
struct port {
    struct window *window;
    uint64_t unread; /* The position from which its items are new. */
};

struct port *slet_port(struct slet *slet, size_t port);

/* Each gives the oldest new item, or NULL. Once pulled, it is no longer new. */
static inline struct window_slot *port_peek(const struct port *port)
{
    return window_from(port->window, port->unread);
}

static inline struct window_slot *port_pull(struct port *port)
{
    struct window_slot *slot = port_peek(port);
    if (slot)
        port->unread = slot->position + 1;
    return slot;
}

/* An item's key as a window would have it, until the next call or emit. Empty if it is NULL. */
struct bytes slet_key(struct slet *slet, const struct expression *key, const struct event *item);

/* save() and restore() for a kind whose state is the windows of its ports. */
void slet_save_ports(struct slet *slet, struct buffer *state);
rn_status slet_restore_ports(struct slet *slet, struct bytes state, struct error *error);

/* Each asks for a turn of work(): soon, after a while, or whenever the descriptor is readable. A
 * slet has one timer. A watched descriptor must stay open until close(). */
void slet_wake(struct slet *slet);
void slet_wake_after(struct slet *slet, int64_t delay);
rn_status slet_watch(struct slet *slet, int descriptor, struct error *error);

/* How a slet stands with the items that it has received. */
enum load {
    LOAD_NONE,       /* All are written, confirmed or counted as lost. */
    LOAD_PENDING,    /* A drain must wait. */
    LOAD_BACKLOGGED, /* The sources that feed it must wait too. */
};

/* `items` is how many it is holding. While it is backlogged, the runtime holds any more. */
void slet_set_load(struct slet *slet, enum load load, uint64_t items);

/* The network's time of day, and a clock for delays. A slet reads no other, as a test's is virtual.
 */
int64_t slet_steady(struct slet *slet);
int64_t slet_time(struct slet *slet);
bool slet_is_in_test(struct slet *slet);

/* Somebody is waiting for the next checkpoint. */
void slet_hasten_checkpoint(struct slet *slet);

/* Whether the node records every topic of the pattern. */
bool slet_is_recorded(struct slet *slet, const char *pattern);

/* Writes the path of a folder that is the slet's alone. False if the run keeps nothing. */
bool slet_name_folder(struct slet *slet, struct buffer *path);

/* For status: items that came from outside the mesh, or that have safely left it. */
void slet_count_in(struct slet *slet, uint64_t count);
void slet_count_out(struct slet *slet, uint64_t count);

/* For status: it has done its job, though perhaps with no item to show for it. */
void slet_note_success(struct slet *slet);

/* For status: whether it is in touch with another node. */
enum contact {
    CONTACT_MADE,
    CONTACT_LOST,
    CONTACT_REFUSED, /* That node does not take its key. */
};

void slet_set_contact(struct slet *slet, enum contact contact);

/* Each is counted, and logged at a bounded rate. */
void slet_reject(struct slet *slet, uint64_t count, const char *reason);
__attribute__((format(printf, 2, 3))) void slet_fail(struct slet *slet, const char *format, ...);

/* Rejects items that came to an input port. They go to the `rejects` channel that the port's
 * channels name, if there is one, so this counts as emitting. */
void slet_reject_items(struct slet *slet, size_t port, const struct event *items, size_t count,
                       const char *reason);

/* Within receive(): takes over the rest of a batch, to be received first once the slet is no longer
 * backlogged, or by whatever takes its place. */
void slet_put_back(struct slet *slet, size_t port, struct items **items);

/* Within work(), if it is held back: its descriptors bring no turn until it no longer is. */
void slet_stand_by(struct slet *slet);

/* A line for the log, under the slet's name. */
void slet_log(struct slet *slet, struct bytes text);

/* Whether a slet that it feeds is backlogged. For a processor that emits in its own time. */
bool slet_is_held_back(struct slet *slet);

/* It cannot go on. Once it returns it is closed, and opened afresh after a back-off. Its items
 * wait. */
void slet_crash(struct slet *slet, const char *reason);

/* A new client of the node's broker. Each slet has its own, so that one which is held back holds
 * back no other. The caller destroys `*client`, even after a failure. */
rn_status slet_connect(struct slet *slet, rn_client **client, struct error *error);

/* The same, but it is not watched, and any thread may call. */
rn_status slet_dial(struct slet *slet, rn_client **client, struct error *error);
