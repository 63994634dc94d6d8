/* What a client is sent, and its acknowledgements of that. */
#include "channels/part.h"
#include "connectors/gateways/mqtt/server/state.h"

#include <inttypes.h>
#include <stdio.h>

enum {
    /* Between the numbers of messages in flight, so that no two have one packet identifier. */
    SPAN_MAX = 16384
};

struct alias {
    uint16_t number;
    char topic[];
};

static uint16_t id_of(uint64_t number)
{
    return (uint16_t)((number - 1) % UINT16_MAX + 1);
}

void mqtt_aliases_release(struct map *aliases)
{
    size_t position = 0;
    for (struct alias *alias; (alias = map_next(aliases, &position));)
        free(alias);
    map_release(aliases);
}

/* Sending */

/* The first topics get the aliases. Returns the topic if this one is to give it a new one. */
static struct bytes use_alias(struct mqtt_connection *connection, struct mqtt_publish *publish,
                              struct buffer *properties)
{
    const struct alias *alias = map_get(&connection->our_aliases, publish->topic);
    uint32_t next = (uint32_t)connection->our_aliases.count + 1;
    if (!alias && next > connection->alias_limit)
        return (struct bytes){0};
    mqtt_append_number(properties, MQTT_ALIAS, alias ? alias->number : next);
    if (alias)
        publish->topic = (struct bytes){0};
    return publish->topic;
}

static void note_alias(struct map *aliases, struct bytes topic)
{
    struct alias *alias = memory_resize(NULL, sizeof *alias + topic.size);
    alias->number = (uint16_t)(aliases->count + 1);
    map_put(aliases, (struct bytes){memcpy(alias->topic, topic.data, topic.size), topic.size},
            alias);
}

static void append_gap_notice(const struct mqtt_session *session, struct buffer *properties)
{
    char count[24] = "unknown";
    if (!session->losses_are_inexact)
        snprintf(count, sizeof count, "%" PRIu64, session->untold_losses);
    mqtt_append_user_property(properties, bytes_of("runnel-gap"), bytes_of(count));
}

/* False if it is too large for the client, and so counts as delivered [MQTT-3.1.2-25]. */
static bool add_properties(struct mqtt_session *session, const struct mqtt_delivery *delivery,
                           struct mqtt_publish *publish)
{
    struct mqtt_connection *connection = session->connection;
    struct buffer *properties = &session->server->properties;
    properties->size = 0;
    buffer_append(properties, delivery->identifiers);
    mqtt_append_properties_of(properties, delivery->event, session->server->host->wall);
    struct mqtt_publish plain = *publish;
    size_t plain_size = properties->size;
    struct bytes aliased =
        connection->alias_limit ? use_alias(connection, publish, properties) : (struct bytes){0};
    if (session->untold_losses)
        append_gap_notice(session, properties);
    publish->properties.raw = buffer_bytes(properties);

    if (mqtt_publish_size(MQTT_5, publish) > connection->packet_limit) {
        *publish = plain;
        publish->properties.raw = (struct bytes){properties->data, plain_size};
        return mqtt_publish_size(MQTT_5, publish) <= connection->packet_limit;
    }
    if (aliased.size)
        note_alias(&connection->our_aliases, aliased);
    session->untold_losses = 0;
    session->losses_are_inexact &= session->unlogged_losses > 0;
    return true;
}

/* `message` is NULL for QoS 0 that has not had to wait. */
static void send_message(struct mqtt_session *session, const struct mqtt_delivery *delivery,
                         struct mqtt_message *message)
{
    struct mqtt_connection *connection = session->connection;
    struct mqtt_publish publish = {part_bare(delivery->event->topic),
                                   delivery->event->payload,
                                   .id = delivery->qos ? id_of(message->number) : 0,
                                   .qos = delivery->qos,
                                   .retain = delivery->retain,
                                   .is_duplicate = message && message->was_sent};
    bool fits = connection->version != MQTT_5 || add_properties(session, delivery, &publish);
    if (fits)
        mqtt_write_publish(mqtt_output(connection), connection->version, &publish);
    session->server->traffic.sent += fits;
    session->server->traffic.lost += !fits;
    session->unlogged_losses += !fits;
    if (message)
        mqtt_queue_move(session, message, fits && delivery->qos ? MQTT_SENT : MQTT_DONE);
}

static bool window_is_open(const struct mqtt_session *session, uint64_t number)
{
    const struct mqtt_message *sent = mqtt_first(session, MQTT_SENT),
                              *released = mqtt_first(session, MQTT_RELEASED);
    return session->messages[MQTT_SENT].count + session->messages[MQTT_RELEASED].count <
               session->connection->window &&
           (!sent || number < sent->number + SPAN_MAX) &&
           (!released || number < released->number + SPAN_MAX);
}

static bool is_writable(const struct mqtt_session *session)
{
    const struct mqtt_connection *connection = session->connection;
    return connection && !connection->transport->is_backlogged(connection->line);
}

static void send_waiting(struct mqtt_session *session)
{
    list_each (message, &session->messages[MQTT_WAITING], struct mqtt_message, node) {
        if (!is_writable(session) || (message->qos && !window_is_open(session, message->number)))
            break;
        struct event event;
        struct mqtt_delivery delivery = mqtt_delivery_of(message, &event);
        if (!message->was_sent && mqtt_event_has_expired(&event, session->server->host->wall))
            mqtt_queue_move(session, message, MQTT_DONE);
        else
            send_message(session, &delivery, message);
    }
}

void mqtt_resume_delivery(struct mqtt_session *session)
{
    list_each (message, &session->messages[MQTT_RELEASED], struct mqtt_message, node)
        mqtt_answer(session->connection,
                    (struct mqtt_answer){MQTT_PUBREL, .id = id_of(message->number)}, NULL);
    mqtt_queue_rewind(session);
    mqtt_session_wake(session);
}

/* Taking from the broker */

static bool can_send_now(const struct mqtt_session *session)
{
    return is_writable(session) && !session->messages[MQTT_WAITING].count &&
           window_is_open(session, session->last_number + 1);
}

/* A client that is there but slow holds its publishers back well before its queue is full. */
static bool can_queue(const struct mqtt_session *session)
{
    return session->expiry && (!session->connection || session->server->host->is_stopping ||
                               session->queued_size < mqtt_queue_allowance(session) / 4);
}

static void take_event(struct mqtt_session *session, const struct mqtt_subscription *subscription,
                       const struct guest_news *news, bool is_direct)
{
    struct mqtt_delivery delivery;
    if (!mqtt_match(session, subscription, news, &delivery) ||
        (delivery.qos == 0 && !session->connection) ||
        mqtt_event_has_expired(news->event, session->server->host->wall))
        return;
    struct mqtt_message *message = NULL;
    if (delivery.qos || !is_direct)
        message = mqtt_queue_add(session, delivery.qos ? ++session->last_number : 0, delivery.qos,
                                 session->expiry
                                     ? mqtt_delivery_pack(&delivery, &session->server->attributes)
                                     : (struct bytes){0});

    /* QoS 2 must never go to a second member [MQTT-4.8.2-5], and a session that lasts keeps it. */
    if (subscription->group.size && delivery.qos == 1 && !session->expiry) {
        message->share = subscription->id;
        message->ordinal = subscription->taken;
    }
    if (is_direct)
        send_message(session, &delivery, message);
    else if (!session->connection)
        mqtt_queue_trim(session);
}

static void take_gap(struct mqtt_session *session, const struct guest_news *news)
{
    uint64_t missed = news->missed ? news->missed : 1;
    session->server->traffic.gaps++;
    session->server->traffic.lost += news->missed;
    session->untold_losses += missed;
    session->unlogged_losses += missed;
    session->losses_are_inexact |= news->gap != RN_GAP_EXACT;
}

static void take_news(struct mqtt_session *session, struct mqtt_subscription *subscription,
                      const struct guest_news *news, bool is_direct)
{
    if (news->subscription != subscription->id && !news->is_unordered && news->status != RN_GAP) {
        mqtt_subscription_end_refresh(session, subscription);
    } else if (news->status == RN_OK) {
        subscription->taken++;
        take_event(session, subscription, news, is_direct);
    } else if (news->status == RN_GAP) {
        take_gap(session, news);
    } else if (!session->server->host->is_stopping) {
        mqtt_warn(session, "has lost \"%s\": %s", subscription->text, news->reason);
        session->has_lost_subscription = true;
        mqtt_subscription_drop(session, subscription);
    }
}

/* A group gives to another member what this one leaves unacknowledged. */
static void report_to_groups(struct mqtt_session *session)
{
    list_each (share, &session->shares, struct mqtt_subscription, share) {
        const struct mqtt_message *owed = mqtt_first(session, MQTT_SENT);
        while (owed && owed->share != share->id)
            owed = LIST_ITEM(owed->node.next, struct mqtt_message, node);
        uint64_t handled = owed ? owed->ordinal - 1 : share->taken;
        if (handled > share->handled)
            guest_handled(session->guest, share->id, 0, share->handled = handled);
    }
}

static void review_lag(struct mqtt_session *session)
{
    bool was_behind = session->is_behind;
    session->is_behind = session->expiry && !can_queue(session);
    if (session->is_behind != was_behind)
        mqtt_save_lag(session);
}

void mqtt_deliver(struct mqtt_session *session)
{
    uint64_t losses = session->untold_losses;
    send_waiting(session);
    if (!session->guest)
        return;
    struct mqtt_subscription *subscription = NULL;
    struct guest_news news;
    for (bool is_direct; ((is_direct = can_send_now(session)) || can_queue(session)) &&
                         guest_next(session->guest, &news);) {
        if (!subscription || subscription->id != news.subscription)
            subscription = map_get(&session->by_id, MAP_KEY(news.subscription));
        if (subscription)
            take_news(session, subscription, &news, is_direct);
        subscription = news.status == RN_OK ? subscription : NULL;
    }
    send_waiting(session);
    report_to_groups(session);
    if (losses != session->untold_losses)
        mqtt_save_losses(session);
    review_lag(session);
}

/* Acknowledgements */

static struct mqtt_message *find(const struct mqtt_session *session, enum mqtt_stage stage,
                                 uint16_t id)
{
    list_each (message, &session->messages[stage], struct mqtt_message, node) {
        if (!message->was_sent)
            break;
        if (id_of(message->number) == id)
            return message;
    }
    return NULL;
}

enum mqtt_reason mqtt_take_acknowledgement(struct mqtt_connection *connection,
                                           const struct mqtt_packet *packet, struct error *error)
{
    struct mqtt_session *session = connection->session;
    struct mqtt_answer answer;
    enum mqtt_reason reason = mqtt_read_answer(packet, connection->version, &answer);
    if (reason != MQTT_SUCCESS)
        return reason;
    struct mqtt_message *message =
        find(session, answer.type == MQTT_PUBCOMP ? MQTT_RELEASED : MQTT_SENT, answer.id);
    if (!message && answer.type != MQTT_PUBCOMP)
        message = find(session, MQTT_WAITING, answer.id); /* From an earlier connection. */
    if (message && (message->qos == 1) != (answer.type == MQTT_PUBACK))
        return FAIL(error, MQTT_PROTOCOL_ERROR, "message %u has QoS %u", answer.id, message->qos);

    bool releases = answer.type == MQTT_PUBREC && answer.reason < MQTT_FAILED;
    if (message)
        mqtt_queue_move(session, message, releases ? MQTT_RELEASED : MQTT_DONE);
    if (releases) {
        bool is_known = message || find(session, MQTT_RELEASED, answer.id);
        mqtt_answer(connection,
                    (struct mqtt_answer){MQTT_PUBREL, answer.id,
                                         .reason = is_known ? MQTT_SUCCESS : MQTT_NO_SUCH_ID},
                    NULL);
    }
    mqtt_session_wake(session);
    return MQTT_SUCCESS;
}
