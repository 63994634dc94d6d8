/* Sessions as records of the journal. A record is four varints and two sized strings: its type, its
 * session's serial, and what the type makes of the rest.
 *
 *   SESSION       expiry      left at, or 0   key       will
 *   END
 *   SUBSCRIPTION  options     identifier      filter
 *   NO_MORE                                   filter
 *   MESSAGE       number      QoS             delivery
 *   STAGE         number      stage
 *   UNRELEASED    packet id   whether it is
 *   LIMITS        queue       untold losses   inexact?  linked?
 *   LAG           is behind
 *
 * A string that answers a question is empty for no. */
#include "connectors/gateways/mqtt/server/state.h"

enum record_type {
    SESSION = 1,
    END,
    SUBSCRIPTION,
    NO_MORE,
    MESSAGE,
    STAGE,
    UNRELEASED,
    LIMITS,
    LAG,
};

struct record {
    uint64_t type, first, second;
    struct bytes text, more;
};

static void append(const struct mqtt_session *session, struct record record)
{
    struct buffer *out = &session->server->journal.records;
    buffer_append_varint(out, record.type);
    buffer_append_varint(out, session->serial);
    buffer_append_varint(out, record.first);
    buffer_append_varint(out, record.second);
    buffer_append_sized(out, record.text);
    buffer_append_sized(out, record.more);
}

/* One that ends with its connection is there only for its will. */
static bool is_kept_whole(const struct mqtt_session *session)
{
    return session->is_saved && session->expiry;
}

void mqtt_save_session(struct mqtt_session *session)
{
    bool was_saved = session->is_saved;
    session->is_saved = session->expiry || session->will.size;
    if (session->is_saved)
        append(session, (struct record){SESSION,
                                        session->expiry,
                                        session->connection ? 0 : (uint64_t)session->left_at,
                                        {session->key, session->key_size},
                                        buffer_bytes(&session->will)});
    else if (was_saved)
        append(session, (struct record){.type = END});
    mqtt_save_losses(session);
}

void mqtt_save_losses(const struct mqtt_session *session)
{
    if (is_kept_whole(session))
        append(session, (struct record){LIMITS, session->queue_limit, session->untold_losses,
                                        bytes_of(session->losses_are_inexact ? "y" : ""),
                                        bytes_of(session->server->knows_of_links ? "y" : "")});
}

void mqtt_save_lag(const struct mqtt_session *session)
{
    if (is_kept_whole(session))
        append(session, (struct record){LAG, .first = session->is_behind});
}

void mqtt_save_subscription(const struct mqtt_session *session,
                            const struct mqtt_subscription *subscription, bool exists)
{
    if (is_kept_whole(session))
        append(session, (struct record){exists ? SUBSCRIPTION : NO_MORE, subscription->options,
                                        subscription->identifier, .text = subscription->filter});
}

void mqtt_save_message(const struct mqtt_session *session, const struct mqtt_message *message)
{
    if (is_kept_whole(session) && message->qos)
        append(session, (struct record){MESSAGE, message->number, message->qos,
                                        .text = {message->delivery, message->size}});
}

void mqtt_save_stage(const struct mqtt_session *session, const struct mqtt_message *message,
                     enum mqtt_stage stage)
{
    if (is_kept_whole(session) && message->qos)
        append(session, (struct record){STAGE, message->number, .second = stage});
}

void mqtt_save_unreleased(const struct mqtt_session *session, uint16_t id)
{
    if (is_kept_whole(session))
        append(session, (struct record){UNRELEASED, id, .second = mqtt_is_unreleased(session, id)});
}

static void save_contents(struct mqtt_session *session)
{
    static const enum mqtt_stage oldest_first[] = {MQTT_RELEASED, MQTT_SENT, MQTT_WAITING};
    if (session->is_behind)
        mqtt_save_lag(session);
    size_t position = 0;
    for (struct mqtt_subscription *each; (each = map_next(&session->by_filter, &position));)
        mqtt_save_subscription(session, each, true);
    for (size_t i = 0; i < COUNT_OF(oldest_first); i++) {
        list_each (message, &session->messages[oldest_first[i]], struct mqtt_message, node) {
            mqtt_save_message(session, message);
            if (message->was_sent)
                mqtt_save_stage(session, message, i == 0 ? MQTT_RELEASED : MQTT_SENT);
        }
    }
    for (uint16_t id = UINT16_MAX; session->unreleased && id; id--) {
        if (mqtt_is_unreleased(session, id) && mqtt_is_settled(session, id))
            mqtt_save_unreleased(session, id);
    }
}

void mqtt_save_all(struct mqtt_server *server)
{
    list_each (session, &server->sessions, struct mqtt_session, node) {
        mqtt_save_session(session);
        if (is_kept_whole(session))
            save_contents(session);
    }
}

/* Reading. No session counts as saved meanwhile, so nothing is written. */

static void restore_stage(struct mqtt_session *session, uint64_t number, enum mqtt_stage stage)
{
    static const enum mqtt_stage likeliest_first[] = {MQTT_SENT, MQTT_RELEASED, MQTT_WAITING};
    for (size_t i = stage == MQTT_SENT ? 2 : 0, left = COUNT_OF(likeliest_first); left; left--) {
        struct list *messages =
            &session->messages[likeliest_first[i++ % COUNT_OF(likeliest_first)]];
        list_each (message, messages, struct mqtt_message, node) {
            if (message->number != number)
                continue;
            if (stage != message->stage)
                mqtt_queue_move(session, message, stage);
            return;
        }
    }
}

static bool apply(struct mqtt_session *session, const struct record *record)
{
    struct mqtt_subscription *subscription;
    switch (record->type) {
    case SESSION:
        session->expiry = (uint32_t)record->first;
        session->left_at = (int64_t)(record->second & INT64_MAX);
        buffer_release(&session->will);
        buffer_append(&session->will, record->more);
        return true;
    case LIMITS:
        session->queue_limit = record->first;
        session->untold_losses = record->second;
        session->losses_are_inexact = record->text.size;
        session->was_linked = record->more.size;
        return true;
    case LAG:
        session->is_behind = record->first;
        return true;
    case SUBSCRIPTION:
        return mqtt_subscription_put(session, record->text, (uint8_t)record->first,
                                     (uint32_t)record->second);
    case NO_MORE:
        if ((subscription = map_get(&session->by_filter, record->text)))
            mqtt_subscription_drop(session, subscription);
        return true;
    case MESSAGE:
        session->last_number =
            record->first > session->last_number ? record->first : session->last_number;
        mqtt_queue_add(session, record->first, record->second == 1 ? 1 : 2, record->text);
        return true;
    case STAGE:
        if (record->second > MQTT_WAITING && record->second <= MQTT_DONE)
            restore_stage(session, record->first, (enum mqtt_stage)record->second);
        return true;
    case UNRELEASED:
        mqtt_set_unreleased(session, (uint16_t)record->first, record->second);
        return true;
    default:
        return false;
    }
}

bool mqtt_restore(struct mqtt_server *server, struct bytes records)
{
    struct map by_serial = {0};
    struct reader in = reader_of(records);
    while (in.rest.size && !in.failed) {
        struct record record = {.type = read_varint(&in)};
        uint64_t serial = read_varint(&in);
        record.first = read_varint(&in);
        record.second = read_varint(&in);
        record.text = read_sized(&in);
        record.more = read_sized(&in);
        struct mqtt_session *session = map_get(&by_serial, MAP_KEY(serial));
        if (!session && record.type == SESSION && record.text.size &&
            !map_get(&server->sessions_by_key, record.text)) {
            session = mqtt_session_new(server, record.text);
            session->serial = serial;
            map_put(&by_serial, MAP_KEY(session->serial), session);
        }
        if (session && record.type == END)
            mqtt_session_free(map_remove(&by_serial, MAP_KEY(serial)));
        else
            in.failed |= !session || !apply(session, &record);
    }
    map_release(&by_serial);

    /* The journal is about to be written afresh, so the serials can start again. */
    server->last_serial = 0;
    list_each (session, &server->sessions, struct mqtt_session, node)
        session->serial = ++server->last_serial;
    return !in.failed;
}
