#include "broker/session.h"

#include "base/log.h"
#include "broker/delivery/delivery.h"
#include "broker/delivery/subscribing.h"
#include "broker/links/border.h"
#include "broker/links/link.h"
#include "broker/links/trust.h"
#include "broker/manage.h"
#include "broker/manage/referral.h"
#include "broker/network/flooding.h"
#include "broker/publishing.h"
#include "broker/state.h"
#include "connectors/wire/credentials.h"

#include <inttypes.h>

enum {
    /* A closed connection is noticed at once, so a lease only has to catch a silent one. It is
     * long, so that a client that was suspended for a while finds its subscriptions intact. */
    LEASE_SECONDS = 60,

    WINDOW_MIN = 16 * KIB,
    WINDOW_MAX = 4 * MIB,
};

void session_send(struct session *session, const struct message *message)
{
    if (session->peer && !session->peer->send(session->peer, message))
        session_end(session, RN_UNREACHABLE, NULL);
}

void session_end(struct session *session, rn_status status, const char *reason)
{
    struct peer *peer = session->peer;
    if (!peer)
        return;
    session->peer = NULL;
    session->left_cleanly = status == RN_OK;
    if (status == RN_INVALID)
        log_warning("ended a session: %s", reason);
    if (reason)
        peer->send(
            peer, &(struct message){.type = MESSAGE_BYE, .code = status, .text = bytes_of(reason)});
    peer->closed(peer);
    list_remove(&session->broker->sessions, &session->in_broker);
    list_append(&session->broker->ended_sessions, &session->in_broker);
}

static struct session *session_new(struct broker *broker, struct peer *peer, uint64_t window)
{
    struct session *session = memory_zeroed(sizeof *session);
    session->broker = broker;
    session->peer = peer;
    session->identity = identity_of_stranger(bytes_of(peer->address));
    session->outbound.window = window < WINDOW_MIN   ? WINDOW_MIN
                               : window > WINDOW_MAX ? WINDOW_MAX
                                                     : window;
    list_append(&broker->sessions, &session->in_broker);
    return session;
}

static size_t most_sessions_for(const struct peer *peer)
{
    return peer->is_guest ? SESSIONS_MAX_FOR_GUESTS : SESSIONS_MAX;
}

/* The node's own always get in: its voice, for one, has to tell of the others' refusal. */
static bool is_one_too_many(const struct session *session)
{
    return session->broker->sessions.count > most_sessions_for(session->peer) &&
           !session->peer->inside_node && !session->peer->replaces_another;
}

static rn_status admit(struct session *session, const struct message *hello, struct error *error)
{
    if (!bytes_are(hello->text, PROTOCOL_NAME))
        return FAIL(error, RN_INVALID, "the greeting is not Runnel's");
    if (hello->code != PROTOCOL_VERSION)
        return FAIL(error, RN_REFUSED,
                    "protocol version %" PRIu64 " is unknown to this broker, which speaks version "
                    "%d; upgrade the broker",
                    hello->code, PROTOCOL_VERSION);
    session->peer->is_surplus = is_one_too_many(session);
    if (session->peer->is_surplus)
        return FAIL(error, RN_REFUSED, "it has its limit of %zu sessions",
                    most_sessions_for(session->peer));
    if (session->broker->draining && !session->peer->inside_node)
        return FAIL(error, RN_UNREACHABLE, "it is shutting down");
    bool has_password = options_find(hello->options, PASSWORD_OPTION).data;
    if (has_password && link_is_offered(hello))
        return FAIL(error, RN_REFUSED, "a link needs a key, not a password");
    if (has_password)
        return login_start(session, hello, error);
    return identity_establish(session->broker, session->peer, hello, &session->identity, error);
}

static void welcome(struct session *session, const struct message *hello)
{
    struct buffer options = {0};
    bool is_link = link_is_offered(hello);
    uint64_t link_id = is_link ? link_accept(session, hello, &options) : 0;
    if (is_link) {
        link_introduce(session->broker, &options);
        trust_countersign(session, &options);
    } else {
        options_append(&options, "name", bytes_of(session->broker->config->name));
    }
    timekeeper_introduce(session->broker, &options);
    session_send(session, &(struct message){.type = MESSAGE_WELCOME,
                                            .id = hello->id,
                                            .code = PROTOCOL_VERSION,
                                            .count = PUBLISH_WINDOW,
                                            .options = buffer_bytes(&options)});
    buffer_release(&options);
    if (is_link)
        link_open(session, hello, link_id);
}

void session_conclude(struct session *session, const struct message *hello, struct bytes claimed,
                      rn_status status, struct error *error)
{
    if (status == RN_OK && link_is_offered(hello))
        status = link_check(session, hello, error);
    else if (status == RN_OK && session->identity.kind == IDENTITY_BROKER)
        status = FAIL(error, RN_REFUSED, "that URI invites a broker; give it to runnel link add");
    if (status == RN_OK)
        status = quota_join(session, error);
    if (status == RN_OK) {
        welcome(session, hello);
        return;
    }
    if (!session->broker->draining)
        audit_refusal(session->broker, &session->identity, "greet", claimed, error->message);
    session_end(session, status, error->message);
}

struct session *session_open(struct broker *broker, struct peer *peer, const struct message *hello)
{
    struct session *session = session_new(broker, peer, hello->count);
    session->is_for_other_node = options_find(hello->options, FOR_NODE_OPTION).data != NULL;
    struct error error;
    rn_status status = admit(session, hello, &error);
    bool has_password = options_find(hello->options, PASSWORD_OPTION).data;
    struct buffer key = {0}; /* Beside a password, it is one that was made up for the occasion. */
    if (status != RN_OK && !has_password && key_is_set(&peer->key))
        key_write(&key, &peer->key);
    if (status != RN_OK || !has_password)
        session_conclude(session, hello, buffer_bytes(&key), status, &error);
    buffer_release(&key);
    return session->peer ? session : NULL;
}

struct session *session_adopt(struct broker *broker, struct peer *peer,
                              const struct message *welcome)
{
    struct session *session = session_new(broker, peer, welcome->count);
    struct error error;
    rn_status status = link_check(session, welcome, &error);
    if (status == RN_OK)
        link_open(session, welcome, link_chosen_id(welcome));
    else
        session_end(session, status, error.message);
    return session->peer ? session : NULL;
}

static void take_bye(struct session *session, const struct message *bye)
{
    session_end(session, bye->code == RN_OK ? RN_OK : RN_UNREACHABLE, NULL);
}

static void take_ping(struct session *session, const struct message *ping)
{
    timekeeper_tell(session, MESSAGE_PONG, ping->id);
}

static void take_pong(struct session *session, const struct message *pong)
{
    if (pong->id == session->outbound.asked_cost)
        session->outbound.received_cost = pong->id;
    if (session->link)
        quality_take_pong(session->link, pong);
}

typedef void message_handler(struct session *session, const struct message *message);

static const struct {
    message_handler *from_client, *from_link;
} handlers[MESSAGE_TYPE_LIMIT] = {
    [MESSAGE_BYE] = {take_bye, take_bye},
    [MESSAGE_PING] = {take_ping, take_ping},
    [MESSAGE_PONG] = {take_pong, take_pong},
    [MESSAGE_PUBLISH] = {publishing_take, NULL},
    [MESSAGE_FLUSH] = {publishing_take_flush, NULL},
    [MESSAGE_SUBSCRIBE] = {subscribing_take_subscribe, NULL},
    [MESSAGE_UNSUBSCRIBE] = {subscribing_take_unsubscribe, NULL},
    [MESSAGE_DELIVER] = {NULL, publishing_take},
    [MESSAGE_GAP] = {NULL, publishing_take},
    [MESSAGE_CREDIT] = {delivery_take_credit, link_take_credit},
    [MESSAGE_HANDLED] = {subscribing_take_handled, NULL},
    [MESSAGE_ASSURE] = {assurance_take_answer, NULL},
    [MESSAGE_MANAGE] = {manage_take, NULL},
    [MESSAGE_NEIGHBOUR] = {NULL, link_take_neighbour},
    [MESSAGE_RECORD] = {NULL, flooding_take_record},
    [MESSAGE_ECHO] = {NULL, flooding_take_echo},
    [MESSAGE_QUESTION] = {NULL, asks_take_question},
    [MESSAGE_WANTS] = {NULL, border_take_wants},
    [MESSAGE_WANTS_ECHO] = {NULL, border_take_echo},
    [MESSAGE_REPLY] = {NULL, asks_take_answer},
    [MESSAGE_CLOCK] = {NULL, timekeeper_take_clock},
};

void session_receive(struct session *session, const struct message *message)
{
    message_handler *handler = NULL;
    if (session->login)
        handler = message->type == MESSAGE_BYE ? take_bye : NULL;
    else if (message->type < MESSAGE_TYPE_LIMIT)
        handler =
            session->link ? handlers[message->type].from_link : handlers[message->type].from_client;
    session->silence = 0;
    if (handler)
        handler(session, message);
    else
        session_end(session, RN_INVALID, "unexpected type of message");
}

/* Leases count sweeps, not the clock, so a broker that was suspended does not blame its peers. */
void sessions_sweep(struct broker *broker)
{
    list_each (session, &broker->sessions, struct session, in_broker) {
        if (session->link)
            continue; /* See links_beat(). */
        session->silence += SECOND;
        if (session->silence > LEASE_SECONDS * SECOND)
            session_end(session, RN_UNREACHABLE, "the session's lease ran out");
    }
}

bool session_has_everything(const struct session *session)
{
    const struct outbound *outbound = &session->outbound;
    return outbound->credited_cost == outbound->sent_cost ||
           outbound->received_cost == outbound->sent_cost;
}

void session_ask_for_receipt(struct session *session)
{
    struct outbound *outbound = &session->outbound;
    if (session_has_everything(session) || outbound->asked_cost == outbound->sent_cost)
        return;
    outbound->asked_cost = outbound->sent_cost;
    session_send(session, &(struct message){.type = MESSAGE_PING, .id = outbound->asked_cost});
}

void sessions_ask_for_receipts(struct broker *broker)
{
    list_each (session, &broker->sessions, struct session, in_broker)
        session_ask_for_receipt(session);
}

bool sessions_have_everything(const struct broker *broker)
{
    list_each (session, &broker->sessions, struct session, in_broker) {
        if (!session_has_everything(session))
            return false;
    }
    return true;
}

/* A session waits for pipelines and the recorder, so that what it sent takes effect before its
 * leaving does. */
static struct session *next_to_reap(const struct broker *broker)
{
    list_each (session, &broker->ended_sessions, struct session, in_broker) {
        if (session->inbound.recording == 0 && !session->inbound.is_filtering)
            return session;
    }
    return NULL;
}

bool sessions_can_reap(const struct broker *broker)
{
    return next_to_reap(broker) != NULL;
}

void sessions_reap(struct broker *broker)
{
    for (struct session *session; (session = next_to_reap(broker));) {
        login_abandon(session);
        quota_leave(session);
        publishing_abandon(session);
        if (session->link)
            link_close(session);
        subscribing_leave_all(session);
        cursors_forget_session(session);
        referrals_forget_session(session);
        list_remove(&broker->ended_sessions, &session->in_broker);
        free(session);
    }
}
