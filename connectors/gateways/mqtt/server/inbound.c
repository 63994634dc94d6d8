/* What a client publishes. It is acknowledged, in order, once the broker has confirmed it. */
#include "channels/topic.h"
#include "connectors/gateways/mqtt/server/state.h"

/* An acknowledgement that is owed. */
struct receipt {
    uint64_t ticket;
    uint16_t id;
    uint8_t qos;
    bool is_repeat;   /* Of a QoS 2 message that was published before. */
    bool is_orphaned; /* Its connection has gone. */
    bool is_reserved; /* Its topic starts with `$`. */
};

static struct receipt *receipts_of(const struct mqtt_session *session, size_t *count)
{
    *count = session->receipts.size / sizeof(struct receipt);
    return (struct receipt *)session->receipts.data;
}

bool mqtt_is_unreleased(const struct mqtt_session *session, uint16_t id)
{
    return session->unreleased && session->unreleased[id / 8] >> id % 8 & 1;
}

void mqtt_set_unreleased(struct mqtt_session *session, uint16_t id, bool is_unreleased)
{
    if (mqtt_is_unreleased(session, id) == is_unreleased)
        return;
    if (!session->unreleased)
        session->unreleased = memory_zeroed((UINT16_MAX + 1) / 8);
    session->unreleased[id / 8] ^= (uint8_t)(1 << id % 8);
    if (is_unreleased) {
        session->unreleased_count++;
    } else if (--session->unreleased_count == 0) {
        free(session->unreleased);
        session->unreleased = NULL;
    }
}

/* Answers */

/* Before version 5 the choice is to acknowledge or to close. The first would hide a loss, but is
 * right under `$`, where every Mosquitto bridge reports its state. False if it must close. */
static bool give(struct mqtt_session *session, const struct receipt *receipt,
                 enum mqtt_reason reason, const char *why)
{
    struct mqtt_connection *connection = receipt->is_orphaned ? NULL : session->connection;
    if (receipt->is_repeat && !mqtt_is_unreleased(session, receipt->id))
        reason = MQTT_NOT_AUTHORIZED;
    if (receipt->qos == 2 && reason >= MQTT_FAILED)
        mqtt_set_unreleased(session, receipt->id, false);
    if (receipt->qos == 2)
        mqtt_save_unreleased(session, receipt->id);
    if (!connection)
        return true;
    if (reason >= MQTT_FAILED && connection->version != MQTT_5 && !receipt->is_reserved)
        return false;
    /* One release follows a QoS 2 message, however often it came, so a repeat is over here. */
    bool is_over = receipt->qos == 1 || receipt->is_repeat || reason >= MQTT_FAILED;
    connection->unanswered -= connection->unanswered && is_over;
    mqtt_answer(connection,
                (struct mqtt_answer){receipt->qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, receipt->id,
                                     .reason = reason},
                why);
    return true;
}

void mqtt_settle(struct guest *guest, uint64_t ticket, uint64_t refused, const char *refusal)
{
    struct mqtt_session *session = guest_owner(guest);
    struct mqtt_connection *connection = session->connection;
    enum mqtt_reason verdict = refused ? MQTT_NOT_AUTHORIZED : MQTT_NO_SUBSCRIBERS;
    size_t count, given = 0;
    struct receipt *receipts = receipts_of(session, &count);
    bool may_stay = true;
    session->server->traffic.refused += refused;
    for (; given < count && receipts[given].ticket <= ticket; given++) {
        bool is_meant = refusal && receipts[given].ticket == ticket && !receipts[given].is_repeat;
        receipts[given].is_orphaned |= !may_stay;
        may_stay &= give(session, &receipts[given], is_meant ? verdict : MQTT_SUCCESS,
                         is_meant ? refusal : NULL);
    }
    session->receipts.size -= given * sizeof *receipts;
    if (given < count)
        memmove(receipts, receipts + given, session->receipts.size);
    else
        buffer_release(&session->receipts);

    if (!may_stay) {
        mqtt_fail(connection, MQTT_NOT_AUTHORIZED, refusal);
    } else if (connection) {
        if (refused && !connection->was_refused)
            mqtt_warn(session, "has had a message refused: %s", refusal);
        connection->was_refused |= refused > 0;
        mqtt_review_pause(connection);
    }
}

void mqtt_orphan_receipts(struct mqtt_session *session)
{
    size_t count;
    struct receipt *receipts = receipts_of(session, &count);
    for (size_t i = 0; i < count; i++)
        receipts[i].is_orphaned = true;
}

/* The client will send them again, and they must then count as new. */
void mqtt_void_receipts(struct mqtt_session *session)
{
    size_t count;
    const struct receipt *receipts = receipts_of(session, &count);
    for (size_t i = 0; i < count; i++) {
        if (receipts[i].qos == 2 && !receipts[i].is_repeat) {
            mqtt_set_unreleased(session, receipts[i].id, false);
            mqtt_save_unreleased(session, receipts[i].id);
        }
    }
    buffer_release(&session->receipts);
}

bool mqtt_is_settled(const struct mqtt_session *session, uint16_t id)
{
    size_t count;
    const struct receipt *receipts = receipts_of(session, &count);
    while (count && (receipts[count - 1].id != id || receipts[count - 1].is_repeat))
        count--;
    return count == 0;
}

/* Packets */

static enum mqtt_reason apply_alias(struct mqtt_connection *connection,
                                    struct mqtt_publish *publish, struct error *error)
{
    uint32_t alias = mqtt_number(&publish->properties, MQTT_ALIAS, 0);
    if (alias == 0 || alias > MQTT_ALIASES)
        return FAIL(error, MQTT_BAD_ALIAS, "a topic alias is from 1 to %d", MQTT_ALIASES);
    if (!connection->their_aliases)
        connection->their_aliases = memory_zeroed(MQTT_ALIASES * sizeof(struct buffer));
    struct buffer *topic = &connection->their_aliases[alias - 1];
    if (publish->topic.size) {
        topic->size = 0;
        buffer_append(topic, publish->topic);
    }
    publish->topic = buffer_bytes(topic);
    return topic->size ? MQTT_SUCCESS
                       : FAIL(error, MQTT_PROTOCOL_ERROR, "topic alias %u is not set", alias);
}

enum mqtt_reason mqtt_check_message(struct mqtt_server *server, const struct mqtt_publish *publish,
                                    struct event *event, struct error *error)
{
    if (topic_check(publish->topic, error) != RN_OK)
        return publish->topic.size ? MQTT_BAD_TOPIC : MQTT_PROTOCOL_ERROR;
    if (mqtt_has(&publish->properties, MQTT_SUBSCRIPTION_ID))
        return FAIL(error, MQTT_PROTOCOL_ERROR, "only a server sends subscription identifiers");
    if (mqtt_has(&publish->properties, MQTT_RESPONSE_TOPIC) &&
        topic_check(mqtt_value(&publish->properties, MQTT_RESPONSE_TOPIC), error) != RN_OK)
        return MQTT_PROTOCOL_ERROR;
    if (!mqtt_can_pass_on(&publish->properties))
        return FAIL(error, MQTT_MALFORMED, "a property has a control character or a non-character");
    *event = mqtt_event_of(publish, server->host->wall, &server->attributes);
    return event_check_size(event, error) == RN_OK ? MQTT_SUCCESS : MQTT_TOO_LARGE;
}

/* It stands alone, as the broker says how many of a batch it has refused, but not which. */
static void publish_for_receipt(struct mqtt_session *session, const struct mqtt_publish *publish,
                                const struct event *event)
{
    size_t count;
    const struct receipt *earlier = receipts_of(session, &count);
    struct receipt receipt = {.ticket = count ? earlier[count - 1].ticket : 0,
                              .id = publish->id,
                              .qos = publish->qos,
                              .is_repeat =
                                  publish->qos == 2 && mqtt_is_unreleased(session, publish->id),
                              .is_reserved = publish->topic.data[0] == '$'};
    if (!receipt.is_repeat)
        receipt.ticket = guest_publish(session->guest, event, true);
    if (publish->qos == 2)
        mqtt_set_unreleased(session, publish->id, true);
    if (receipt.ticket)
        buffer_append(&session->receipts, MAP_KEY(receipt));
    else
        give(session, &receipt, MQTT_SUCCESS, NULL);
}

enum mqtt_reason mqtt_take_publish(struct mqtt_connection *connection,
                                   const struct mqtt_packet *packet, struct error *error)
{
    struct mqtt_publish publish;
    struct event event;
    enum mqtt_reason reason = mqtt_read_publish(packet, connection->version, &publish);
    if (reason == MQTT_SUCCESS && mqtt_has(&publish.properties, MQTT_ALIAS))
        reason = apply_alias(connection, &publish, error);
    if (reason == MQTT_SUCCESS)
        reason = mqtt_check_message(connection->server, &publish, &event, error);
    if (reason != MQTT_SUCCESS)
        return reason;

    connection->server->traffic.received++;
    unsigned window = connection->version == MQTT_5 ? MQTT_WINDOW : UINT16_MAX;
    if (publish.qos == 0)
        guest_publish(connection->session->guest, &event, false);
    else if (++connection->unanswered > window)
        return FAIL(error, MQTT_TOO_MANY_IN_FLIGHT, "it has over %u messages unacknowledged",
                    window);
    else
        publish_for_receipt(connection->session, &publish, &event);
    return MQTT_SUCCESS;
}

enum mqtt_reason mqtt_take_release(struct mqtt_connection *connection,
                                   const struct mqtt_packet *packet, struct error *error)
{
    (void)error;
    struct mqtt_session *session = connection->session;
    struct mqtt_answer release;
    enum mqtt_reason reason = mqtt_read_answer(packet, connection->version, &release);
    if (reason != MQTT_SUCCESS)
        return reason;
    bool is_known = mqtt_is_unreleased(session, release.id);
    connection->unanswered -= connection->unanswered && (is_known || connection->version != MQTT_5);
    mqtt_set_unreleased(session, release.id, false);
    mqtt_save_unreleased(session, release.id);
    mqtt_answer(connection,
                (struct mqtt_answer){MQTT_PUBCOMP, release.id,
                                     .reason = is_known ? MQTT_SUCCESS : MQTT_NO_SUCH_ID},
                NULL);
    return MQTT_SUCCESS;
}
