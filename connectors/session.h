/* A session: all that a connector sees of the broker, which implements these functions.
 *
 * A connector turns its own protocol into the messages of connectors/wire/message.h and back, so
 * every way in shares one set of rules for access, order, credit and limits. All of this happens on
 * the routing thread. */
#pragma once

#include "connectors/wire/keys.h"
#include "connectors/wire/message.h"

enum {
    PEER_ADDRESS_MAX_SIZE = 47
};

struct broker;
struct session;

/* Work that may block. `run` happens on another thread, then `finish` on the routing thread. */
struct job {
    void (*run)(struct job *job);
    void (*finish)(struct job *job);
};

/* The connector's end, embedded in whatever it keeps for a connection. */
struct peer {
    /* Must not block or call back. False means that the peer is gone, and ends the session. */
    bool (*send)(struct peer *peer, const struct message *message);

    /* Called exactly once, however the session ends. Neither side touches the other afterwards. */
    void (*closed)(struct peer *peer);

    bool inside_node;     /* One of this node's own slets, rather than somebody from outside. */
    bool is_guest;        /* A gateway's client. */
    struct curve_key key; /* The one that it has proved to have; none at an open listener. */
    char address[PEER_ADDRESS_MAX_SIZE + 1]; /* Empty if it is unknown. */

    /* For session_open(). See `struct caller` in gateways/guest.h. */
    bool replaces_another;
    struct bytes proved_user;

    bool is_surplus; /* Refused only as its user, share or broker has too many sessions. */
};

/* Whether it is worth hearing the greeting of a peer that has proved this key. */
bool session_may_greet(struct broker *broker, const struct curve_key *key, struct bytes address);

/* For the audit: the connector itself has refused a greeting. */
void session_note_turned_away(struct broker *broker, struct bytes address, const char *reason);

/* Answers a HELLO. If it is refused, the peer gets a BYE and `closed`, and the result is NULL.
 * One with a password (connectors/wire/credentials.h) is answered in a later turn, and the peer
 * must send nothing until then. It is for the connector to decide where a password may travel. */
struct session *session_open(struct broker *broker, struct peer *peer, const struct message *hello);

/* The session may end during this. */
void session_receive(struct session *session, const struct message *message);

/* With a `reason`, the peer first gets a BYE that gives it. */
void session_end(struct session *session, rn_status status, const char *reason);
