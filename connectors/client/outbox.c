/* Publishing: batches are filled, sent within the broker's window, and kept until acknowledged. */
#include "connectors/client/state.h"

#include "channels/part.h"
#include "connectors/wire/credentials.h"

#include <inttypes.h>

/* An event that follows a batch by less than this is part of a burst, and waits for company. So
 * does one that would only queue at the broker. */
#define BURST_SPACING (250 * MICROSECOND)

/* When the broker's time is corrected backwards by no more than this, stamps stand still rather
 * than run back. */
#define WAITED_OUT_MAX (100 * MILLISECOND)

struct sealed_batch {
    struct list_node node;
    struct batch *batch;
    uint64_t number;
    bool is_durable, was_sent;
    bool is_uncounted; /* A request, or a fragment. */
};

static struct sealed_batch *sealed_at(struct list_node *node)
{
    return LIST_ITEM(node, struct sealed_batch, node);
}

static void send_within_window(rn_client *client)
{
    struct outbox *outbox = &client->outbox;
    while (outbox->unsent && outbox->sent_cost < outbox->window && dialer_is_open(client->dialer)) {
        struct sealed_batch *sealed = outbox->unsent;
        dialer_send(client->dialer,
                    &(struct message){.type = MESSAGE_PUBLISH,
                                      .id = sealed->number,
                                      .count = outbox->settled_number,
                                      .flags = sealed->was_sent ? PUBLISH_RESENT : 0,
                                      .batch = sealed->batch});
        sealed->was_sent = true;
        outbox->sent_cost += batch_cost(sealed->batch);
        outbox->unsent = sealed_at(sealed->node.next);
    }
}

void outbox_seal(rn_client *client)
{
    struct outbox *outbox = &client->outbox;
    if (outbox->open.count == 0)
        return;
    outbox->last_sealed = outbox->open.previous.published;
    outbox->was_large = outbox->open.events.size >= BATCH_FULL_SIZE / 8;

    struct sealed_batch *sealed = memory_resize(NULL, sizeof *sealed);
    *sealed = (struct sealed_batch){.batch = batch_finish(&outbox->open),
                                    .number = ++outbox->last_number,
                                    .is_durable = outbox->open_is_durable,
                                    .is_uncounted = client->call.is_being_sent};
    if (outbox->signer)
        signer_sign(outbox->signer, &sealed->batch);
    outbox->signing_room = 0;
    outbox->open_is_durable = false;
    list_append(&outbox->sealed, &sealed->node);
    outbox->sealed_cost += batch_cost(sealed->batch);
    if (!outbox->unsent)
        outbox->unsent = sealed;
    send_within_window(client);
}

/* The broker saves its acknowledgements up, except those of durable batches, until it is asked. */
static void hurry(rn_client *client)
{
    struct sealed_batch *last = sealed_at(client->outbox.sealed.last);
    if (last && !last->is_durable && last->number <= client->outbox.hurried_number)
        dialer_send(client->dialer, &(struct message){.type = MESSAGE_FLUSH, .id = last->number});
}

void outbox_reopen(rn_client *client, const struct message *welcome)
{
    struct outbox *outbox = &client->outbox;
    outbox->window = welcome->count;
    outbox->sent_cost = 0;
    outbox->unsent = sealed_at(outbox->sealed.first);
    send_within_window(client);
    hurry(client);
}

static void settle_first(struct outbox *outbox, uint64_t refused)
{
    struct sealed_batch *sealed = sealed_at(list_pop(&outbox->sealed));
    if (!sealed->is_uncounted && refused < sealed->batch->count)
        outbox->confirmed += sealed->batch->count - refused;
    outbox->sealed_cost -= batch_cost(sealed->batch);
    outbox->sent_cost -= batch_cost(sealed->batch);
    outbox->settled_number = sealed->number;
    batch_release(&sealed->batch);
    free(sealed);
}

void outbox_take_ack(rn_client *client, const struct message *ack)
{
    struct outbox *outbox = &client->outbox;
    client->news |= outbox->unsent || ack->count;
    for (struct sealed_batch *first;
         (first = sealed_at(outbox->sealed.first)) != outbox->unsent && first->number <= ack->id;)
        settle_first(outbox, first->number == ack->id ? ack->count : 0);

    if (ack->count) /* The broker stores nothing more until it knows that this was heard. */
        dialer_send(client->dialer,
                    &(struct message){.type = MESSAGE_FLUSH, .id = ack->id, .count = ack->id});
    if (ack->code != RN_OK && ack->id == client->call.batch_number) {
        call_finish(client, ack->count ? RN_REFUSED : RN_NOT_FOUND, ack->text);
    } else if (ack->count) {
        if (!outbox->refused)
            error_set(&outbox->refusal, "%.*s", BYTES_ARGS(ack->text));
        outbox->refused += ack->count;
    }
    send_within_window(client);
}

void outbox_release(struct outbox *outbox)
{
    list_each (sealed, &outbox->sealed, struct sealed_batch, node) {
        batch_release(&sealed->batch);
        free(sealed);
    }
    batch_writer_release(&outbox->open);
    signer_destroy(&outbox->signer);
    frame_numbers_release(&outbox->frame_numbers);
    buffer_release(&outbox->checked_topic);
    buffer_release(&outbox->feed_topic);
    buffer_release(&outbox->attributes);
}

rn_status outbox_check(rn_client *client, const struct event *event)
{
    struct buffer *checked = &client->outbox.checked_topic;
    if (!checked->size || !short_bytes_equal(event->topic, buffer_bytes(checked))) {
        rn_status status = topic_check(event->topic, &client->error);
        if (status != RN_OK)
            return status;
        checked->size = 0;
        buffer_append(checked, event->topic);
    }
    if (client->outbox.signer && event->attributes.size > ATTRIBUTES_MAX_SIZE - SIGNATURE_MAX_SIZE)
        return FAIL(&client->error, RN_INVALID,
                    "the headers leave no room for a signature; keep them under %d bytes",
                    ATTRIBUTES_MAX_SIZE - SIGNATURE_MAX_SIZE);
    return event_check_size(event, &client->error);
}

/* Reading the clock would be two fifths of the work of publishing a small event. */
static int64_t stamp(rn_client *client)
{
    int64_t *last = &client->outbox.last_stamp;
    int64_t now = clock_has_barely_moved(&client->outbox.clock_mark) ? *last + 1
                                                                     : dialer_time(client->dialer);
    if (now > *last || *last - now > WAITED_OUT_MAX)
        *last = now;
    return *last;
}

/* Once signed, no event can share its attributes with the one before. */
static bool fills_signed_batch(struct outbox *outbox, const struct event *event)
{
    outbox->signing_room += event->attributes.size + SIGNATURE_MAX_SIZE;
    return outbox->open.count == SIGNED_MAX_EVENTS ||
           outbox->open.events.size + outbox->signing_room >= BATCH_FULL_SIZE;
}

static void add(rn_client *client, struct event *event)
{
    struct outbox *outbox = &client->outbox;
    if (is_bare_part(event->topic)) {
        outbox->feed_topic.size = 0;
        buffer_printf(&outbox->feed_topic, "%.*s/" PART_FEED, BYTES_ARGS(event->topic));
        event->topic = buffer_bytes(&outbox->feed_topic);
    }
    event->origin = outbox->origin;
    event->counter = ++outbox->counter;
    event->seq = 0;
    if (event->flags & EVENT_FRAME)
        frame_numbers_assign(&outbox->frame_numbers, event);

    /* Unsigned, so that a clock set back also counts as a long time. */
    bool in_burst = (uint64_t)(event->published - outbox->last_sealed) < BURST_SPACING;
    /* One that keeps up acknowledges every eighth of the window. */
    bool broker_is_behind = outbox->sealed_cost >= outbox->window / 4;
    if (outbox->open.count == 0 && (broker_is_behind || (in_burst && outbox->was_large)))
        buffer_reserve(&outbox->open.events, BATCH_FULL_SIZE + event->payload.size + 2 * KIB);
    batch_append(&outbox->open, event);
    outbox->open_is_durable |= event->flags & EVENT_DURABLE;

    if (!(in_burst || broker_is_behind) || batch_writer_is_full(&outbox->open) ||
        (outbox->signer && fills_signed_batch(outbox, event)))
        outbox_seal(client);
    else
        keeper_alert(client);
}

void outbox_add_fragment(rn_client *client, struct event *fragment)
{
    struct outbox *outbox = &client->outbox;
    fragment->published = stamp(client);
    batch_append(&outbox->open, fragment);
    outbox->open_is_durable = fragment->flags & EVENT_DURABLE;
    outbox_seal(client);
    sealed_at(outbox->sealed.last)->is_uncounted = true;
}

static uint64_t take_refusal(rn_client *client)
{
    uint64_t refused = client->outbox.refused;
    if (refused)
        error_set(&client->error, "the broker refused %" PRIu64 " event%s: %s", refused,
                  refused == 1 ? "" : "s", client->outbox.refusal.message);
    client->outbox.refused = 0;
    return refused;
}

static bool has_room(const rn_client *client, const void *unused)
{
    (void)unused;
    return client->outbox.sealed_cost < client->outbox.window;
}

rn_status outbox_make_room(rn_client *client, int64_t deadline)
{
    /* Acknowledgements that lay unread would make the broker seem to be behind. */
    if (client->outbox.open.count == 0 && client->outbox.sent_cost >= client->outbox.window / 8)
        client_service(client);
    if (!dialer_is_open(client->dialer) && client_is_out_of_patience(client, clock_steady()))
        return dialer_explain(client->dialer, &client->error);
    rn_status status =
        has_room(client, NULL) ? RN_OK : client_wait(client, FOR_BROKER, deadline, has_room, NULL);
    return status == RN_OK && take_refusal(client) ? RN_REFUSED : status;
}

rn_status outbox_publish(rn_client *client, struct event *event, const int64_t *time,
                         int64_t deadline)
{
    rn_status status = outbox_check(client, event);
    if (status == RN_OK)
        status = outbox_make_room(client, deadline);
    if (status != RN_OK)
        return status;
    event->flags &= ~(uint32_t)RN_COMPRESS;
    event->published = stamp(client);
    event->time = time ? *time : event->published;
    add(client, event);
    return RN_OK;
}

static rn_status apply_envelope(rn_client *client, const rn_envelope *envelope, struct event *event)
{
    if (envelope->size != sizeof *envelope ||
        envelope->flags & ~(unsigned)(RN_RETAIN | RN_DURABLE | RN_COMPRESS | EVENT_FRAME))
        return FAIL(&client->error, RN_INVALID,
                    "the envelope is not from RN_ENVELOPE(), or is from a newer librunnel");

    struct buffer *attributes = &client->outbox.attributes;
    attributes->size = 0;
    if (envelope->content_type)
        attributes_append(attributes, ATTRIBUTE_CONTENT_TYPE, bytes_of(envelope->content_type));
    for (const char *const *header = envelope->headers; header && header[0]; header += 2) {
        if (!header[1])
            return FAIL(&client->error, RN_INVALID, "header \"%s\" has no value", header[0]);
        attributes_append_header(attributes, bytes_of(header[0]), bytes_of(header[1]));
    }
    event->attributes = buffer_bytes(attributes);
    event->flags = envelope->flags;
    return RN_OK;
}

rn_status rn_publish_with(rn_client *client, const char *topic, const void *payload, size_t size,
                          const rn_envelope *envelope)
{
    struct event event = {.topic = bytes_of(topic), .payload = {payload, size}};
    rn_status status = client_enter(client);
    if (status == RN_OK && envelope)
        status = apply_envelope(client, envelope, &event);
    const int64_t *time = envelope ? envelope->time : NULL;
    if (status == RN_OK)
        status = size > PAYLOAD_MAX_SIZE ? fragmenting_publish(client, &event, time)
                                         : outbox_publish(client, &event, time, NEVER);
    return client_leave(client, status);
}

rn_status rn_publish_from(rn_client *client, const char *topic, int descriptor,
                          const rn_envelope *envelope)
{
    struct event event = {.topic = bytes_of(topic)};
    rn_status status = client_enter(client);
    if (status == RN_OK && envelope)
        status = apply_envelope(client, envelope, &event);
    if (status == RN_OK)
        status =
            fragmenting_publish_from(client, &event, envelope ? envelope->time : NULL, descriptor);
    return client_leave(client, status);
}

rn_status rn_publish(rn_client *client, const char *topic, const void *payload, size_t size)
{
    return rn_publish_with(client, topic, payload, size, NULL);
}

rn_status rn_sign(rn_client *client, const char *key)
{
    struct credentials credentials = {0};
    pthread_mutex_lock(&client->lock);
    rn_status status = key ? credentials_take(&credentials, RN_OPTIONS("key", key), &client->error)
                           : credentials_find(&credentials, &client->error);
    if (status == RN_OK && !key_is_set(&credentials.secret))
        status = FAIL(&client->error, RN_INVALID,
                      "there is no key to sign with; run runnel keygen, or set $RUNNEL_KEY");
    if (status == RN_OK) {
        outbox_seal(client);
        signer_destroy(&client->outbox.signer);
        client->outbox.signer = signer_new(&credentials.secret);
    }
    pthread_mutex_unlock(&client->lock);
    credentials_release(&credentials);
    return status;
}

rn_status client_post(rn_client *client, const struct event *event)
{
    rn_status status = client_enter(client);
    if (status == RN_OK)
        status = outbox_check(client, event);
    if (status == RN_OK) {
        struct event posted = *event;
        add(client, &posted);
    }
    return client_leave(client, status);
}

void client_send_now(rn_client *client)
{
    if (client_enter(client) == RN_OK)
        outbox_seal(client);
    client_leave(client, RN_OK);
}

struct client_identity client_identity(rn_client *client)
{
    pthread_mutex_lock(&client->lock);
    struct client_identity identity = {.counter = client->outbox.counter};
    memcpy(identity.origin, client->outbox.origin, ORIGIN_SIZE);
    pthread_mutex_unlock(&client->lock);
    return identity;
}

void client_adopt(rn_client *client, const struct client_identity *identity)
{
    pthread_mutex_lock(&client->lock);
    memcpy(client->outbox.origin, identity->origin, ORIGIN_SIZE);
    client->outbox.counter = identity->counter;
    pthread_mutex_unlock(&client->lock);
}

int64_t client_time(rn_client *client)
{
    int64_t time = client_enter(client) == RN_OK ? dialer_time(client->dialer) : clock_wall();
    client_leave(client, RN_OK);
    return time;
}

bool client_is_backlogged(rn_client *client)
{
    bool backlogged = client_enter(client) == RN_OK && client->outbox.unsent;
    client_leave(client, RN_OK);
    return backlogged;
}

uint64_t client_take_refusal(rn_client *client)
{
    uint64_t refused = client_enter(client) == RN_OK ? take_refusal(client) : 0;
    client_leave(client, RN_OK);
    return refused;
}

static bool is_settled(const rn_client *client, const void *unused)
{
    (void)unused;
    return client->outbox.sealed.count == 0;
}

rn_status outbox_flush(rn_client *client)
{
    outbox_seal(client);
    client->outbox.hurried_number = client->outbox.last_number;
    hurry(client);
    rn_status status = client_wait(client, FOR_BROKER, NEVER, is_settled, NULL);
    return status == RN_OK && take_refusal(client) ? RN_REFUSED : status;
}

rn_status rn_flush(rn_client *client)
{
    rn_status status = client_enter(client);
    return client_leave(client, status == RN_OK ? outbox_flush(client) : status);
}

uint64_t rn_confirmed(rn_client *client)
{
    pthread_mutex_lock(&client->lock);
    uint64_t confirmed = client->outbox.confirmed;
    pthread_mutex_unlock(&client->lock);
    return confirmed;
}
