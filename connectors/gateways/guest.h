/* A guest is a gateway's client as the broker sees it: a session, with the batching, credit and
 * dropping of duplicates that librunnel would do for it. So every way in has the same policy,
 * limits and promises. Nothing here blocks, and nothing calls back from within a call. */
#pragma once

#include "channels/origins.h"
#include "connectors/session.h"

struct guest;

/* Each may be NULL, and may call any function of the guest, guest_destroy() included. */
struct guest_events {
    void (*opened)(struct guest *guest);

    /* It was refused, or its session is over. Nothing follows; the owner must still destroy it. */
    void (*ended)(struct guest *guest, rn_status status, const char *reason);

    /* All up to the ticket are settled. A refusal is of `refused` events of that ticket alone; with
     * none, it says that a request found no subscriber. */
    void (*settled)(struct guest *guest, uint64_t ticket, uint64_t refused, const char *refusal);

    /* The subscription is in effect, for RN_OK, or has been refused. */
    void (*subscribed)(struct guest *guest, uint64_t id, rn_status status, const char *reason);

    /* guest_next() has more. It is said once for each arrival. */
    void (*news)(struct guest *guest);

    /* The JSON that a command gave, or the reason for its failure. */
    void (*answered)(struct guest *guest, uint64_t id, rn_status status, struct bytes answer);
};

/* All the guests of a node. Zeroed but for `broker`, it is ready. */
struct guests {
    struct broker *broker;
    int64_t wall, next_ping;
    struct list all, with_output, with_input, destroyed;
    bool has_spoken; /* Since the broker's last turn. */
};

/* Who a client says that it is. With neither a user nor a token it is anonymous, as at an open
 * listener, and is refused if it `must_prove`. */
struct caller {
    struct bytes address;
    struct bytes user, password;
    struct bytes token; /* What follows `?k=` in a shared URI. */
    bool must_prove;
    bool takes_bursts;     /* It is given all that one turn brings, as its owner stores that. */
    bool replaces_another; /* Which is about to end, and so does not count against a limit. */

    /* For what a gateway keeps across a restart: the `user`, or the public `key` of a token. */
    bool has_proved_before;
    struct curve_key key;
};

/* Wait for `opened`, or `ended` with RN_REFUSED. */
struct guest *guest_new(struct guests *guests, const struct guest_events *events, void *owner,
                        const struct caller *caller);

/* What it has published still takes effect. Unless it `left_cleanly`, its groups count what it had
 * in hand as a failure. */
void guest_destroy(struct guest **destroyed, bool left_cleanly);

void *guest_owner(const struct guest *guest);
void guest_hand_over(struct guest *guest, const struct guest_events *events, void *owner);

/* Whether it was refused as one session too many, and so not for its credentials. */
bool guest_is_surplus(const struct guest *guest);

/* Whether it published the event. */
bool guest_is_author(const struct guest *guest, const struct event *event);

/* Takes the event's topic, attributes, payload and flags, and its time unless that is 0. The caller
 * has checked the topic and the size. Events of one turn leave as one batch, and share the ticket
 * that is returned; one that stands `alone` has its own, and is settled without delay. Tickets
 * rise.
 */
uint64_t guest_publish(struct guest *guest, const struct event *given, bool alone);

/* The owner then stops reading from its client, and looks again when something is `settled`. */
bool guest_is_backlogged(const struct guest *guest);

/* The owner chooses the id, and does not use it again. The options are those of docs/library.md. */
void guest_subscribe(struct guest *guest, uint64_t id, struct bytes pattern, struct bytes options,
                     bool is_replay);
void guest_unsubscribe(struct guest *guest, uint64_t id);

/* What came for a subscription. It lasts until the next call of guest_next(). */
struct guest_news {
    uint64_t subscription;
    rn_status status;          /* RN_OK for an event, RN_GAP, RN_END, or why else it has ended. */
    const struct event *event; /* With a channel's item, see item_topic(). */
    bool is_unordered;         /* A retained value, or of a replay or a group. */
    rn_gap gap;
    uint64_t missed;
    const char *reason;
};

/* False if there is none. An owner whose client is slow simply stops asking, and the subscription's
 * own queue and policy then apply. */
bool guest_next(struct guest *guest, struct guest_news *news);

/* For a named or grouped subscription: the highest seq, and how many events in all, that the client
 * has dealt with. */
void guest_handled(struct guest *guest, uint64_t id, uint64_t seq, uint64_t count);

/* A command of the management API. */
void guest_manage(struct guest *guest, uint64_t id, struct bytes command, struct bytes options);

/* For gateways.c: before the broker's turn, after it, and when they next need one. */
void guests_send(struct guests *guests, int64_t now);
void guests_tell(struct guests *guests);
int64_t guests_due(const struct guests *guests);
void guests_release(struct guests *guests);
