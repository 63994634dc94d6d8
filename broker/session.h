/* The broker's side of a session: one client or linked broker, for the length of one connection. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "broker/access.h"
#include "broker/intake/rulings.h"
#include "connectors/session.h"

enum {
    SESSIONS_MAX = 65536,
    SESSIONS_MAX_FOR_GUESTS = SESSIONS_MAX - 256, /* Absent ones must not lock the owner out. */
    PUBLISH_WINDOW = 4 * MIB,
};

struct session {
    struct broker *broker;
    struct list_node in_broker;
    struct peer *peer; /* NULL once it has ended. */
    struct identity identity;
    struct login *login;     /* While its password is being checked. It is nobody until then. */
    struct account *account; /* NULL unless its identity has limits. */
    struct link *link;       /* If the peer is a broker. */
    int64_t silence;
    bool left_cleanly;
    bool is_for_other_node; /* A client that is one of its remote connectors. */

    /* From the peer. See publishing.h. */
    struct inbound {
        struct list waiting;
        size_t recording;       /* Arrivals that the recorder has. The session outlives them. */
        struct list dispatched; /* Waiting for copies or a withdrawal, or behind one that is. */
        uint64_t cost;          /* Of those three. */
        uint64_t settled_cost;  /* Ever. */
        uint64_t reported_cost; /* As of the last acknowledgement. */
        uint64_t settled, acknowledged, hurried; /* Batch numbers. */
        uint64_t failed; /* The last batch refused for a disk's fault, until the peer knows. */
        struct list_node owed, paused, slowed, held;
        int64_t reviewed_at;

        /* See intake/intake.h. */
        bool is_filtering; /* The session outlives that too. */
        struct list_node filtering;
        struct shelf rulings;
        uint64_t carried_refused; /* From pieces, for the arrival that they lead. */
        char *carried_refusal;
    } inbound;

    /* To the peer. See delivery/delivery.h. */
    struct outbound {
        struct map members_by_id;
        struct list members;
        struct list starved;      /* Members that wait for credit. */
        struct list awaiting_job; /* Members. See delivery/chain.h. */
        struct list_node awaits_job;
        uint64_t window, sent_cost, credited_cost;
        uint64_t asked_cost, received_cost; /* See sessions_ask_for_receipts(). */
        int64_t progressed_at;
    } outbound;
};

/* Answers its greeting: with a welcome for RN_OK, unless something else stands in the way.
 * `claimed` is the name that it gave, for the audit. */
void session_conclude(struct session *session, const struct message *hello, struct bytes claimed,
                      rn_status status, struct error *error);

/* A session with a peer that this broker dialled, from that peer's WELCOME. */
struct session *session_adopt(struct broker *broker, struct peer *peer,
                              const struct message *welcome);

/* Ends the session if the peer is gone. Its memory lasts the turn, so callers need not check. */
void session_send(struct session *session, const struct message *message);

/* Once a second: ends the sessions whose lease has run out. */
void sessions_sweep(struct broker *broker);

/* Closing a socket can destroy what is still on its way. So a broker that is stopping pings each
 * peer after its last delivery, and waits for the pongs. */
void session_ask_for_receipt(struct session *session);
bool session_has_everything(const struct session *session);
void sessions_ask_for_receipts(struct broker *broker);
bool sessions_have_everything(const struct broker *broker);

bool sessions_can_reap(const struct broker *broker);
void sessions_reap(struct broker *broker);
