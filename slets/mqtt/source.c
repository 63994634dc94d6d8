/* The `mqtt` source: a subscription at somebody else's broker. */
#include "base/clock.h"
#include "channels/topic.h"
#include "connectors/gateways/mqtt/mapping.h"
#include "slets/alpha/intake.h"
#include "slets/mqtt/client.h"

#define QUIET (300 * MILLISECOND) /* A single run has then had all that was waiting. */
#define SHARED "$share/"

enum {
    TOPIC = INTAKE_END,
    RETAINED,
    CLIENT,
};

struct state {
    struct mqtt_client client;
    struct timing timing;
    struct items *items;
    struct buffer attributes;
    bool was_subscribed, has_session;
    int64_t last_news;
    uint8_t unreleased[(UINT16_MAX + 1) / 8]; /* A bit for each id at QoS 2 that it has taken. */
};

/* Not pattern_type, by which the planner knows a source that reads this node's own topics. */
static rn_status foreign_pattern_type(struct setting *setting, struct pool *pool,
                                      struct error *error)
{
    (void)pool;
    return pattern_check(bytes_of(setting->text), error);
}

static const struct property properties[] = {
    INTAKE_PROPERTIES,
    [TOPIC] = {"topic", foreign_pattern_type, "a pattern, such as sensors/+/temp",
               .required = true},
    [RETAINED] = {"retained", flag_type, "true, to start with the retained values",
                  .fallback = "false"},
    MQTT_CLIENT_PROPERTIES(CLIENT),
};

/* It subscribes even in a session that was kept, which may be from before a change of config. */
static void on_connected(struct slet *slet, const struct mqtt_answer *greeting)
{
    struct state *state = slet->state;
    struct mqtt_client *client = &state->client;
    state->has_session = greeting->has_session;
    if (!greeting->has_session)
        memset(state->unreleased, 0, sizeof state->unreleased);
    struct buffer filter = {0};
    mqtt_append_text(&filter, bytes_of(slet->settings[TOPIC].text));
    buffer_append_byte(&filter, (char)client->qos);
    mqtt_write_list(&client->dial.output, client->version,
                    &(struct mqtt_list){MQTT_SUBSCRIBE, 1, .items = buffer_bytes(&filter)});
    buffer_release(&filter);
    client->is_owed = true;
}

static rn_status take_verdict(struct slet *slet, const struct mqtt_packet *packet,
                              struct error *error)
{
    struct state *state = slet->state;
    struct mqtt_list verdicts;
    if (mqtt_read_list(packet, state->client.version, &verdicts) != MQTT_SUCCESS ||
        verdicts.items.size != 1)
        return mqtt_client_blame(MQTT_MALFORMED, error);
    uint8_t granted = (uint8_t)*verdicts.items.data;
    if (granted >= MQTT_FAILED)
        return FAIL(error, RN_REFUSED, "cannot subscribe to %s: %s", slet->settings[TOPIC].text,
                    mqtt_reason_text(granted));
    if (state->was_subscribed && (!state->has_session || granted == 0))
        slet_fail(slet, "gap: unknown; %s",
                  slet->settings[CLIENT + CLIENT_ID].text && granted
                      ? "the broker has no session for this client-id"
                      : "the broker keeps events only for a client-id, at qos 1 or 2");

    struct error news;
    error_set(&news, "subscribed to %s at QoS %d", slet->settings[TOPIC].text, granted);
    slet_log(slet, bytes_of(news.message));
    state->was_subscribed = true;
    state->client.is_owed = false;
    return RN_OK;
}

static bool is_wanted(const struct slet *slet, struct bytes topic)
{
    const char *pattern = slet->settings[TOPIC].text;
    size_t size = strlen(SHARED);
    const char *slash = strncmp(pattern, SHARED, size) == 0 ? strchr(pattern + size, '/') : NULL;
    return pattern_matches(bytes_of(slash ? slash + 1 : pattern), topic);
}

static void take_event(struct slet *slet, const struct mqtt_publish *publish, bool is_too_large)
{
    struct state *state = slet->state;
    int64_t now = slet_time(slet);
    struct event event = mqtt_event_of(publish, now, &state->attributes);
    event.published = event.time = now;
    event.flags &= EVENT_TEXT;
    slet_count_in(slet, 1);

    struct error reason;
    if (is_too_large) {
        error_set(&reason, "a message on %.*s is larger than max-size", BYTES_ARGS(event.topic));
    } else if (topic_check(event.topic, &reason) == RN_OK &&
               event_check_size(&event, &reason) == RN_OK) {
        if (is_wanted(slet, event.topic)) {
            intake_add_event(slet, &state->timing, &event, &state->items);
            return;
        }
        error_set(&reason, "%.*s is of an earlier subscription; choose a new client-id",
                  BYTES_ARGS(event.topic));
    }
    slet_reject(slet, 1, reason.message);
}

static rn_status take_publish(struct slet *slet, const struct mqtt_packet *packet,
                              bool is_too_large, struct error *error)
{
    struct state *state = slet->state;
    struct mqtt_publish publish;
    enum mqtt_reason reason =
        mqtt_read_publish(packet, is_too_large ? MQTT_3_1_1 : state->client.version, &publish);
    if (reason != MQTT_SUCCESS)
        return mqtt_client_blame(reason, error);

    uint8_t *bits = &state->unreleased[publish.id / 8], bit = (uint8_t)(1 << publish.id % 8);
    bool is_repeat = publish.qos == 2 && *bits & bit;
    *bits |= publish.qos == 2 ? bit : 0;
    if (!is_repeat && (!publish.retain || slet->settings[RETAINED].flag))
        take_event(slet, &publish, is_too_large);
    if (items_are_full(state->items))
        slet_emit(slet, 0, &state->items);
    if (publish.qos)
        mqtt_client_answer(&state->client, publish.qos == 1 ? MQTT_PUBACK : MQTT_PUBREC,
                           publish.id);
    return RN_OK;
}

static rn_status on_received(struct slet *slet, const struct mqtt_packet *packet, bool is_too_large,
                             struct error *error)
{
    struct state *state = slet->state;
    struct mqtt_answer release;
    state->last_news = slet_steady(slet);
    if (packet->type == MQTT_PUBLISH)
        return take_publish(slet, packet, is_too_large, error);
    if (packet->type == MQTT_SUBACK)
        return take_verdict(slet, packet, error);
    if (packet->type != MQTT_PUBREL ||
        mqtt_read_answer(packet, state->client.version, &release) != MQTT_SUCCESS)
        return mqtt_client_blame(MQTT_PROTOCOL_ERROR, error);
    state->unreleased[release.id / 8] &= (uint8_t) ~(1 << release.id % 8);
    mqtt_client_answer(&state->client, MQTT_PUBCOMP, release.id);
    return RN_OK;
}

static rn_status check(const struct slet *slet, struct error *error)
{
    return mqtt_client_check(slet->settings + CLIENT, error);
}

static rn_status open_source(struct slet *slet, struct error *error)
{
    static const struct mqtt_client_events events = {on_connected, .received = on_received};
    struct state *state = slet->state;
    rn_status status =
        mqtt_client_open(&state->client, slet, slet->settings + CLIENT, &events, error);
    return status == RN_OK ? timing_start(slet, &state->timing, error) : status;
}

static enum progress work(struct slet *slet)
{
    struct state *state = slet->state;
    mqtt_client_receive(&state->client);
    slet_emit(slet, 0, &state->items);
    int64_t wait = mqtt_client_send(&state->client);
    if (!slet->host->once)
        return SLET_WAITING;
    int64_t left = state->last_news + QUIET - slet_steady(slet);
    if (state->client.has_failed || (state->was_subscribed && left <= 0))
        return SLET_ENDED;
    if (state->was_subscribed)
        slet_wake_after(slet, earlier(wait, left));
    return SLET_WAITING;
}

/* So that it can tell whether the change has left a gap. */
static bool inherit(struct slet *slet, struct slet *old)
{
    struct state *state = slet->state, *past = old->state;
    state->was_subscribed = past->was_subscribed;
    return true;
}

static void close_source(struct slet *slet)
{
    struct state *state = slet->state;
    mqtt_client_close(&state->client);
    timing_release(&state->timing);
    buffer_release(&state->attributes);
}

const struct slet_kind mqtt_source = {
    .descriptor = {"mqtt", "Subscribes at another MQTT broker.", properties,
                   .outputs = NAMES("out")},
    .state_size = sizeof(struct state),
    .check = check,
    .open = open_source,
    .work = work,
    .inherit = inherit,
    .close = close_source,
};
