/* The inside of the MQTT gateway, for the files of this folder.
 *
 * A session is what the standard calls one, and is one guest of the broker for as long as it lives.
 * One that lasts beyond its connection takes its events whether the client is there or not, and
 * keeps them in a queue of its own, which is in the journal. Any other takes an event only when it
 * can send it, and so leaves the waiting to the broker. */
#pragma once

#include "base/clock.h"
#include "channels/trie.h"
#include "connectors/gateways/gateway.h"
#include "connectors/gateways/mqtt/mapping.h"
#include "connectors/gateways/mqtt/server/journal.h"
#include "connectors/gateways/traffic.h"

enum {
    MQTT_KEEP_ALIVE_SETTING = ENTRANCE_END,
    MQTT_MAX_PACKET_SETTING,
    MQTT_QUEUE_SETTING,
    MQTT_EXPIRY_SETTING,
    MQTT_FORBID_SETTING,
};

enum {
    MQTT_WINDOW = 1024, /* Unacknowledged messages, each way. */
    MQTT_ALIASES = 64,  /* Each way. */
};

#define MQTT_FOREVER UINT32_MAX

/* The state of a node's first <mqtt>. It serves them all, so that a session can move between them.
 */
struct mqtt_server {
    struct gateway_host *host;
    struct list connections, closed, sessions;
    struct list ready;   /* Sessions that may have something to take or to send. */
    struct list tunnels; /* WebSockets that have output. */
    struct map sessions_by_key;
    struct mqtt_journal journal;
    uint64_t last_serial;
    size_t queued_size, queue_count; /* Of all the queues that hold anything. */
    int64_t next_sweep;
    bool knows_of_links; /* It has acted on the host's `has_been_linked`. */
    struct traffic traffic;
    struct buffer attributes, properties, identifiers; /* Scratch. */
};

extern const struct gateway_kind mqtt_gateway;

/* For what may happen after the server's part of a turn. */
static inline void mqtt_ask_for_turn(struct mqtt_server *server)
{
    server->host->guests.has_spoken = true;
}

/* What carries a connection's bytes: a conduit or a WebSocket. Each is as in conduit.h. */
struct mqtt_transport {
    struct buffer *(*output)(void *line);
    bool (*is_backlogged)(void *line);
    void (*pause)(void *line, bool is_paused);
    void (*lift_deadline)(void *line);
    void (*append_address)(void *line, struct buffer *out);
    void (*close)(void *line);
};

struct mqtt_connection {
    struct mqtt_server *server;
    const struct setting *settings;
    struct list_node node;
    const struct mqtt_transport *transport;
    void *line;                   /* NULL once it is closed. Its memory lasts the turn. */
    struct guest *candidate;      /* While the broker considers its CONNECT. */
    struct mqtt_session *session; /* After that. */
    struct mqtt_packet awaited;   /* A copy of a CONNECT or SUBSCRIBE that has no answer yet. */
    char *refusal;                /* The first that the broker has given to part of that. */
    enum mqtt_version version;    /* 0 before its CONNECT. */
    bool must_prove, is_bridge, wants_problems, is_paused, was_refused;
    uint16_t window, alias_limit; /* The client's. */
    uint32_t packet_limit;
    uint32_t unanswered; /* Its publications. */
    int64_t patience, heard_at;
    struct buffer *their_aliases; /* NULL, or MQTT_ALIASES topics. */
    struct map our_aliases;
};

/* A session belongs to whoever made it: the same client identifier is another session for another
 * user. Its key is a sized owner, and then that identifier. An owner is one of these, and a name or
 * a public key. */
enum mqtt_owner {
    MQTT_ANONYMOUS = 'a',
    MQTT_USER = 'u',
    MQTT_BEARER = 'k',
};

enum mqtt_stage {
    MQTT_WAITING,
    MQTT_SENT,
    MQTT_RELEASED, /* It has had its PUBREC. */
    MQTT_DONE,
};

struct mqtt_session {
    struct mqtt_server *server;
    struct list_node node, ready;
    struct mqtt_connection *connection;
    struct guest *guest; /* NULL if the broker has ended it, until the client comes again. */
    uint64_t serial;     /* Its name in the journal. */
    uint32_t expiry;     /* In seconds. With 0, it ends with its connection. */
    int64_t left_at;     /* The time of day. */
    struct buffer will;  /* See mqtt_session_set_will(). */
    bool is_saved, left_cleanly, has_lost_subscription;
    bool is_behind;    /* Its queue is full, so more may wait at the broker, and in no journal. */
    bool was_linked;   /* By the journal, its node had a link before it stopped. */
    bool was_restored; /* With subscriptions, and has had no notice of the time between. */

    /* From the client. */
    struct buffer receipts;
    uint8_t *unreleased; /* NULL, or a bit for each packet identifier. */
    uint32_t unreleased_count;

    /* To the client. */
    struct map by_filter, by_id;
    struct trie wildcards;
    struct list shares;
    uint64_t last_id;
    uint32_t unconfirmed;
    struct mqtt_overlaps *overlaps;
    struct list messages[MQTT_DONE];
    uint64_t last_number;
    size_t queued_size, queue_limit;
    uint64_t untold_losses, unlogged_losses;
    bool losses_are_inexact;
    int64_t next_log;

    size_t key_size;
    char key[];
};

struct mqtt_subscription {
    struct trie_leaf leaf;
    struct list_node share;
    uint64_t id;
    uint64_t refresh_id; /* 0, or a second one at the broker that is only for retained values. */
    uint64_t taken, handled;
    uint32_t identifier;
    uint8_t options;
    bool is_confirmed;
    struct bytes filter, group, pattern;
    char text[];
};

/* How one event goes to one client. */
struct mqtt_delivery {
    const struct event *event;
    struct bytes identifiers; /* Of its subscriptions, as properties. */
    uint8_t qos;
    bool retain;
};

struct mqtt_message {
    struct list_node node;
    uint64_t number;         /* Rises within its session, and gives its packet identifier. */
    uint64_t share, ordinal; /* If a group waits for its PUBACK: which event of which it is. */
    enum mqtt_stage stage;
    uint8_t qos;
    bool was_sent;
    size_t size;
    char delivery[]; /* Packed. Left out if it can never be sent again. */
};

/* connection.c. A failure closes it, and with it any session that does not last. */
struct mqtt_connection *mqtt_connection_new(struct gateway *gateway,
                                            const struct mqtt_transport *transport, void *line);
void mqtt_connection_free(struct mqtt_connection *connection);
void mqtt_close(struct mqtt_connection *connection);
void mqtt_fail(struct mqtt_connection *connection, enum mqtt_reason reason, const char *why);
void mqtt_answer(struct mqtt_connection *connection, struct mqtt_answer answer, const char *why);

static inline struct buffer *mqtt_output(struct mqtt_connection *connection)
{
    return connection->transport->output(connection->line);
}

/* What a transport tells its connection. */
size_t mqtt_on_received(void *owner, struct bytes bytes);
void mqtt_on_drained(void *owner);
void mqtt_on_closed(void *owner);

/* transports.c */
extern const struct conduit_events mqtt_conduit_events;
void mqtt_flush_tunnels(struct mqtt_server *server);

/* Nothing more is read while a packet awaits its answer. With NULL, it has had it. */
void mqtt_await(struct mqtt_connection *connection, const struct mqtt_packet *packet);
void mqtt_review_pause(struct mqtt_connection *connection);

/* A reason string, if the client wants one and a packet with `size` other bytes has room. */
struct mqtt_properties mqtt_explain(struct mqtt_connection *connection, enum mqtt_type type,
                                    size_t size, const char *why);

/* Each takes one type of packet, and gives the reason to close the connection, if there is one. */
typedef enum mqtt_reason mqtt_taker(struct mqtt_connection *connection,
                                    const struct mqtt_packet *packet, struct error *error);

/* greeting.c */
mqtt_taker mqtt_take_connect;
uint32_t mqtt_allowed_expiry(const struct mqtt_connection *connection, uint32_t wanted);

/* session.c */
struct mqtt_session *mqtt_session_new(struct mqtt_server *server, struct bytes key);
void mqtt_session_free(struct mqtt_session *session); /* The journal keeps it. */
void mqtt_session_end(struct mqtt_session *session);
void mqtt_session_adopt(struct mqtt_session *session, struct guest **guest);
void mqtt_session_revive(struct mqtt_session *session); /* After a restart. */
void mqtt_session_note_link(struct mqtt_session *session);
void mqtt_session_set_will(struct mqtt_session *session, const struct mqtt_publish *will);
void mqtt_session_leave(struct mqtt_session *session);
void mqtt_session_review(struct mqtt_session *session); /* By the clock. It may end. */
__attribute__((format(printf, 2, 3))) void mqtt_warn(const struct mqtt_session *session,
                                                     const char *format, ...);

static inline void mqtt_session_wake(struct mqtt_session *session)
{
    list_include(&session->server->ready, &session->ready);
}

/* inbound.c */
mqtt_taker mqtt_take_publish, mqtt_take_release;
enum mqtt_reason mqtt_check_message(struct mqtt_server *server, const struct mqtt_publish *publish,
                                    struct event *event, struct error *error);
void mqtt_settle(struct guest *guest, uint64_t ticket, uint64_t refused, const char *refusal);
void mqtt_orphan_receipts(struct mqtt_session *session); /* Its connection has gone. */
void mqtt_void_receipts(struct mqtt_session *session);   /* Its guest has. */
bool mqtt_is_settled(const struct mqtt_session *session, uint16_t id);
bool mqtt_is_unreleased(const struct mqtt_session *session, uint16_t id);
void mqtt_set_unreleased(struct mqtt_session *session, uint16_t id, bool is_unreleased);

/* subscribing.c. mqtt_subscription_put() gives NULL for a bad filter, and tells the broker nothing.
 */
mqtt_taker mqtt_take_subscribe, mqtt_take_unsubscribe;
struct mqtt_subscription *mqtt_subscription_put(struct mqtt_session *session, struct bytes filter,
                                                uint8_t options, uint32_t identifier);
void mqtt_subscription_drop(struct mqtt_session *session, struct mqtt_subscription *subscription);
void mqtt_subscription_end_refresh(struct mqtt_session *session,
                                   struct mqtt_subscription *subscription);
void mqtt_subscriptions_renew(struct mqtt_session *session); /* For a new guest. */
void mqtt_subscriptions_release(struct mqtt_session *session);
void mqtt_take_verdict(struct guest *guest, uint64_t id, rn_status status, const char *reason);

/* matching.c. False if the client is not to have this copy of the event. */
bool mqtt_match(struct mqtt_session *session, const struct mqtt_subscription *subscription,
                const struct guest_news *news, struct mqtt_delivery *delivery);
void mqtt_overlaps_destroy(struct mqtt_overlaps **overlaps);

/* outbound.c */
mqtt_taker mqtt_take_acknowledgement;
void mqtt_deliver(struct mqtt_session *session);
void mqtt_resume_delivery(struct mqtt_session *session);
void mqtt_aliases_release(struct map *aliases);

/* queue.c. A message starts as MQTT_WAITING, and is freed when it moves to MQTT_DONE. */
struct bytes mqtt_delivery_pack(const struct mqtt_delivery *delivery, struct buffer *out);
struct mqtt_delivery mqtt_delivery_of(const struct mqtt_message *message, struct event *event);
struct mqtt_message *mqtt_queue_add(struct mqtt_session *session, uint64_t number, uint8_t qos,
                                    struct bytes packed);
void mqtt_queue_move(struct mqtt_session *session, struct mqtt_message *message,
                     enum mqtt_stage stage);
void mqtt_queue_rewind(struct mqtt_session *session);
void mqtt_queue_trim(struct mqtt_session *session);
size_t mqtt_queue_allowance(const struct mqtt_session *session);

static inline struct mqtt_message *mqtt_first(const struct mqtt_session *session,
                                              enum mqtt_stage stage)
{
    return LIST_ITEM(session->messages[stage].first, struct mqtt_message, node);
}

/* records.c. Each notes a change in the journal, if the session is one that is kept there. */
void mqtt_save_session(struct mqtt_session *session);
void mqtt_save_losses(const struct mqtt_session *session);
void mqtt_save_lag(const struct mqtt_session *session);
void mqtt_save_subscription(const struct mqtt_session *session,
                            const struct mqtt_subscription *subscription, bool exists);
void mqtt_save_message(const struct mqtt_session *session, const struct mqtt_message *message);
void mqtt_save_stage(const struct mqtt_session *session, const struct mqtt_message *message,
                     enum mqtt_stage stage);
void mqtt_save_unreleased(const struct mqtt_session *session, uint16_t id);
void mqtt_save_all(struct mqtt_server *server);
bool mqtt_restore(struct mqtt_server *server, struct bytes records);
