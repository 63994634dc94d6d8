/* A session's life: its guest, its will and its expiry. */
#include "base/log.h"
#include "connectors/gateways/mqtt/server/state.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

static struct bytes key_of(const struct mqtt_session *session)
{
    return (struct bytes){session->key, session->key_size};
}

void mqtt_warn(const struct mqtt_session *session, const char *format, ...)
{
    struct reader key = reader_of(key_of(session));
    struct error what;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(what.message, sizeof what.message, format, arguments);
    va_end(arguments);
    read_sized(&key);
    log_warning("MQTT client \"%.*s\" %s", BYTES_ARGS(key.rest), what.message);
}

struct mqtt_session *mqtt_session_new(struct mqtt_server *server, struct bytes key)
{
    struct mqtt_session *session = memory_zeroed(sizeof *session + key.size);
    session->server = server;
    session->serial = ++server->last_serial;
    memcpy(session->key, key.data, session->key_size = key.size);
    map_put(&server->sessions_by_key, key_of(session), session);
    list_append(&server->sessions, &session->node);
    return session;
}

static void log_losses(struct mqtt_session *session)
{
    if (session->unlogged_losses)
        mqtt_warn(session, "has missed %s%" PRIu64 " messages",
                  session->losses_are_inexact ? "about " : "", session->unlogged_losses);
    session->unlogged_losses = 0;
}

void mqtt_session_free(struct mqtt_session *session)
{
    struct mqtt_server *server = session->server;
    log_losses(session);
    session->is_saved = false;
    guest_destroy(&session->guest, session->left_cleanly);
    for (enum mqtt_stage stage = MQTT_WAITING; stage < MQTT_DONE; stage++) {
        while (mqtt_first(session, stage))
            mqtt_queue_move(session, mqtt_first(session, stage), MQTT_DONE);
    }
    mqtt_subscriptions_release(session);
    mqtt_overlaps_destroy(&session->overlaps);
    buffer_release(&session->will);
    buffer_release(&session->receipts);
    free(session->unreleased);
    map_remove(&server->sessions_by_key, key_of(session));
    list_remove(&server->sessions, &session->node);
    list_remove(&server->ready, &session->ready);
    free(session);
}

/* Wills */

/* It is kept as its delay, and then as a PUBLISH, whose expiry starts when it is published. */
void mqtt_session_set_will(struct mqtt_session *session, const struct mqtt_publish *will)
{
    buffer_release(&session->will);
    if (!will)
        return;
    struct buffer *properties = &session->server->properties;
    struct event event = mqtt_event_of(will, 0, &session->server->attributes);
    struct mqtt_publish publish = *will;
    properties->size = 0;
    mqtt_append_properties_of(properties, &event, 0);
    publish.properties.raw = buffer_bytes(properties);
    publish.id = 1;
    buffer_append_varint(&session->will, mqtt_number(&will->properties, MQTT_WILL_DELAY, 0));
    mqtt_write_publish(&session->will, MQTT_5, &publish);
}

static void publish_will(struct mqtt_session *session, int64_t waited)
{
    struct reader will = reader_of(buffer_bytes(&session->will));
    struct mqtt_packet packet;
    struct mqtt_publish publish;
    struct event event;
    struct error error;
    if (!session->will.size || waited < (int64_t)(uint32_t)read_varint(&will) * SECOND)
        return;
    if (session->guest && mqtt_read_packet(will.rest, SIZE_MAX, &packet) == MQTT_SUCCESS &&
        mqtt_read_publish(&packet, MQTT_5, &publish) == MQTT_SUCCESS &&
        mqtt_check_message(session->server, &publish, &event, &error) == MQTT_SUCCESS)
        guest_publish(session->guest, &event, true);
    buffer_release(&session->will);
    mqtt_save_session(session);
}

/* Absence */

void mqtt_session_end(struct mqtt_session *session)
{
    publish_will(session, NEVER);
    session->expiry = 0;
    mqtt_save_session(session);
    mqtt_session_free(session);
}

/* A node that is stopping takes no will, so what falls due then is left for its next start. */
void mqtt_session_review(struct mqtt_session *session)
{
    const struct gateway_host *host = session->server->host;
    int64_t away = host->wall > session->left_at ? host->wall - session->left_at : 0;
    if (session->unlogged_losses && host->steady >= session->next_log) {
        session->next_log = host->steady + 60 * SECOND;
        log_losses(session);
    }
    if (session->connection || host->is_stopping)
        return;
    if (session->expiry == MQTT_FOREVER || away < session->expiry * SECOND) {
        publish_will(session, away);
        return;
    }
    if (session->expiry && session->messages[MQTT_WAITING].count)
        mqtt_warn(session, "has expired, with %zu messages waiting",
                  session->messages[MQTT_WAITING].count);
    mqtt_session_end(session);
}

void mqtt_session_leave(struct mqtt_session *session)
{
    session->connection = NULL;
    session->left_at = session->server->host->wall;
    mqtt_orphan_receipts(session);
    mqtt_save_session(session);
    mqtt_session_wake(session);
    mqtt_session_review(session);
}

/* For a time in which the broker held no subscriptions for it, and so can tell of no gap. */
static void note_blind_spell(struct mqtt_session *session)
{
    session->server->traffic.gaps++;
    session->untold_losses++;
    session->losses_are_inexact = true;
    mqtt_save_losses(session);
}

static void note_downtime(struct mqtt_session *session)
{
    session->was_restored = false;
    mqtt_warn(session, "may have missed what linked brokers carried while this node was down");
    note_blind_spell(session);
}

static void note_lost_backlog(struct mqtt_session *session)
{
    session->is_behind = false;
    mqtt_save_lag(session);
    mqtt_warn(session, "was behind when this node crashed, and may have missed messages");
    note_blind_spell(session);
}

/* A broker that first links after a restart may have been carrying events before it. */
void mqtt_session_note_link(struct mqtt_session *session)
{
    if (session->was_restored)
        note_downtime(session);
    else
        mqtt_save_losses(session);
}

/* Its guest */

static void on_news(struct guest *guest)
{
    mqtt_session_wake(guest_owner(guest));
}

static void on_ended(struct guest *guest, rn_status status, const char *why)
{
    struct mqtt_session *session = guest_owner(guest);
    bool is_stopping = session->server->host->is_stopping;
    mqtt_deliver(session);
    mqtt_void_receipts(session);
    guest_destroy(&session->guest, true);
    if (!is_stopping && session->expiry && session->by_filter.count)
        note_blind_spell(session);
    if (session->connection)
        mqtt_fail(session->connection,
                  is_stopping            ? MQTT_SHUTTING_DOWN
                  : status == RN_REFUSED ? MQTT_NOT_AUTHORIZED
                                         : MQTT_FAILED,
                  why);
    else if (!is_stopping)
        mqtt_warn(session, "gets nothing more until it connects again: %s", why);
}

static const struct guest_events events = {
    .ended = on_ended, .settled = mqtt_settle, .subscribed = mqtt_take_verdict, .news = on_news};

/* A session that still has a guest keeps it, so that its subscriptions are never interrupted. */
void mqtt_session_adopt(struct mqtt_session *session, struct guest **guest)
{
    if (session->guest) {
        guest_destroy(guest, true);
        return;
    }
    session->guest = *guest;
    *guest = NULL;
    guest_hand_over(session->guest, &events, session);
    mqtt_subscriptions_renew(session);
}

void mqtt_session_revive(struct mqtt_session *session)
{
    struct reader key = reader_of(key_of(session)), owner = reader_of(read_sized(&key));
    enum mqtt_owner kind = read_byte(&owner);
    struct caller caller = {.takes_bursts = true, .has_proved_before = true};
    if (kind == MQTT_USER)
        caller.user = owner.rest;
    else if (kind == MQTT_BEARER && owner.rest.size == sizeof caller.key)
        memcpy(&caller.key, owner.rest.data, sizeof caller.key);
    session->left_at = session->left_at ? session->left_at : clock_wall();
    if (session->is_behind)
        note_lost_backlog(session);
    session->guest = guest_new(&session->server->host->guests, &events, session, &caller);
    if (session->expiry)
        mqtt_subscriptions_renew(session);
    session->was_restored = session->expiry && session->by_filter.count;
    if (session->was_restored && session->was_linked)
        note_downtime(session);
}
