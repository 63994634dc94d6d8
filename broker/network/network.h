/* What a broker knows of the network. docs/network.md explains the method.
 *
 * A broker in cluster "eu/zurich" sees three scopes: 0 is the world, 1 is eu, and 2 is eu/zurich.
 * A scope is a graph whose nodes, its units, are the brokers that sit directly in that cluster and
 * the connected parts of its child clusters. A unit has the id of its oldest broker, which leads
 * it: that broker floods two records about it through the scope, its shape and its summary. */
#pragma once

#include "base/map.h"
#include "broker/network/ask.h"
#include "broker/routing/interest.h"

struct link;

/* A link that leaves a unit. Its scope is that of the smallest cluster to hold both its ends. */
struct port {
    uint64_t link, far_unit, scope;
};

struct record {
    uint64_t version; /* 0 while there is none. */
    struct batch *bytes;
};

/* A summary on its way through this broker. See flooding.h. */
struct echo {
    struct list_node in_network;
    uint64_t version; /* The unit may since have got a later one that wants no echo. */
    struct link *owed_to;
    struct buffer awaited; /* Of links. */
    uint64_t upper_round;
    bool is_doubtful;
    char *silent;
};

#define UNREACHED UINT64_MAX /* As a distance. */

/* A unit is forgotten once it has been out of reach, and nothing heard of it, for this long. */
#define FORGET_AFTER (60 * SECOND)

struct unit {
    struct list_node in_scope, in_reach, in_frontier;
    uint64_t id;
    unsigned scope;

    /* See routes.h. */
    bool is_settled, is_reachable, was_ever_reachable, was_withheld, was_own;
    uint64_t distance, first_port;
    struct link *via; /* NULL if there is no route just now. */
    int64_t unreachable_since;
    uint64_t known_losses, expansions_when_lost;

    /* From the shape. */
    struct port *ports;
    size_t port_count;
    struct bytes label, place;
    bool is_broker, has_left;
    uint64_t losses; /* Changes when something inside was lost that outsiders may have wanted. */

    struct record shape, summary;
    int64_t heard_at; /* When either last came. Even a known one says that a route is near. */
    struct echo echo;
    uint64_t last_echoed; /* The version. */

    /* See importing.h. */
    struct list interests;
    bool is_imported, was_ever_imported, summary_has_changed;

    /* See forwarding.h. */
    struct grace grace;
    uint64_t addressed, picked; /* Stamps of a batch. */
    uint64_t missed;
    bool missed_unknown;
};

struct scope {
    struct map units_by_id;
    struct list units;
    struct list reachable; /* Churn can leave these few among many that are not yet forgotten. */
    uint64_t own_id;       /* Of the unit that this broker is in. */
    uint64_t losses;
    bool paths_are_stale, interests_are_stale;
    uint64_t lowest_id; /* Of the units that can be reached. */

    /* For when this broker leads that unit. See announcing.h. */
    bool leads, shape_is_stale;
    int64_t next_shape_at, next_round_at, next_interim_at;
    bool inputs_changed, is_doubted, round_is_wanted, round_is_running;
    uint64_t rounds_started, rounds_done;
    unsigned retries;
    char *silent;
};

struct network {
    uint64_t id; /* This broker's. It is new at each start, and lower for an older broker. */
    char *full_name, *place;
    unsigned depth;       /* Of its cluster, and so the number of its innermost scope. */
    struct scope *scopes; /* One more than that. */
    uint64_t last_version, last_link;

    bool routes_are_stale, needs_run;
    int64_t due;
    struct list echoing; /* Units. */

    struct summary own_summary;
    bool own_summary_is_stale;
    int64_t rebuild_at;
    struct list unconfirmed; /* Interests. */

    uint64_t generation;   /* Goes up when any unit's reachability or summary changes. */
    uint64_t losses_heard; /* Goes up when this broker may have missed an event that it wanted. */
    uint64_t own_losses;   /* Goes up when it lost an event and cannot say for whom. */
    uint64_t expansions;   /* Goes up when it decides where a batch is to go. */
    uint64_t own_events;   /* How many its own clients have published, on ordinary topics. */
    size_t remote_groups;
    bool has_misses;

    struct asks asks;
    struct error last_refusal;
};

void network_init(struct broker *broker);
void network_release(struct broker *broker);

/* Once a turn. Returns when it next needs one. */
int64_t network_run(struct broker *broker);

/* Once a second: forgets units that have long been unreachable. */
void network_sweep(struct broker *broker);

/* Says that this broker's shape has changed: a link, or its count of losses. */
void network_touch(struct network *network);

/* Gives a gap notice to every subscription here, and to every border but the one it is `from`. */
void network_hear_loss(struct broker *broker, rn_gap gap, uint64_t missed, const char *reason,
                       const struct link *from);

/* Whether any other unit has an item of that kind which overlaps the pattern. */
bool network_has(struct broker *broker, enum item_kind kind, struct bytes pattern);

/* The label of such a unit that is out of reach and not yet forgotten, or nothing. */
struct bytes network_find_lost(struct broker *broker, enum item_kind kind, struct bytes pattern);

struct unit *unit_find(const struct network *network, uint64_t scope, uint64_t id);
struct unit *unit_obtain(struct broker *broker, unsigned scope, uint64_t id);
bool unit_has(const struct unit *unit, enum item_kind kind, struct bytes pattern);

/* Each shares the bytes. False, with nothing changed, if they are malformed. */
bool unit_set_shape(struct unit *unit, struct record shape);
bool unit_set_summary(struct unit *unit, struct record summary);

struct shape {
    struct bytes label, place;
    bool is_broker, has_left;
    uint64_t losses;
};

/* A shape is its head and then its ports. */
void shape_append_head(struct buffer *out, struct shape shape);
void shape_append_port(struct buffer *out, struct port port);

static inline bool unit_is_own(const struct network *network, const struct unit *unit)
{
    return unit->id == network->scopes[unit->scope].own_id;
}

/* The nth level of a cluster's or a broker's full name, from 0; its `data` is NULL past the last.
 */
struct bytes name_level(struct bytes name, unsigned level);

/* How many levels two clusters start with in common. */
unsigned clusters_common_depth(struct bytes a, struct bytes b);
