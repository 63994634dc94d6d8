/* What waits for one answer: a request to another client, and a command to the broker.
 *
 * A request is an ordinary event that names the client's own reply topic, so replies find their
 * way across links as any event does. */
#include "connectors/client/state.h"

#include "base/random.h"
#include "base/text.h"
#include "channels/part.h"

void call_finish(rn_client *client, rn_status status, struct bytes reason)
{
    if (client->call.done)
        return;
    client->call.done = true;
    client->call.status = status;
    if (status != RN_OK)
        error_set(&client->error, "%.*s", BYTES_ARGS(reason));
}

static void begin(struct call *call)
{
    call->id++;
    call->done = false;
}

static bool is_done(const rn_client *client, const void *unused)
{
    (void)unused;
    return client->call.done;
}

static rn_status await_outcome(rn_client *client, int64_t deadline)
{
    struct call *call = &client->call;
    rn_status status = client_wait(client, FOR_BROKER, deadline, is_done, NULL);
    call->done = true;
    call->batch_number = 0;
    call->answer = NULL;
    return status == RN_OK ? call->status : status;
}

void call_take_replies(rn_client *client, struct batch *batch)
{
    struct call *call = &client->call;
    struct batch_reader reader = batch_read(batch);
    for (struct bytes correlation; !call->done && batch_next(&reader);) {
        if (event_attribute(&reader.event, ATTRIBUTE_CORRELATION, &correlation)
                ? bytes_equal(correlation, MAP_KEY(call->id))
                : call->service_subscription && is_part(reader.event.topic)) {
            call->reply_batch = batch_share(batch);
            call->reply_event = reader.event;
            call_finish(client, RN_OK, (struct bytes){0});
        }
    }
}

static rn_status listen_for_replies(rn_client *client)
{
    struct call *call = &client->call;
    if (call->reply_subscription)
        return RN_OK;

    char secret[ORIGIN_SIZE]; /* Not the origin, which every reader of the client's events sees. */
    random_fill(secret, sizeof secret);
    call->reply_topic.size = 0;
    buffer_append(&call->reply_topic, bytes_of(REPLY_PREFIX));
    text_append_hex(&call->reply_topic, MAP_KEY(secret));
    return subscription_start(client, buffer_string(&call->reply_topic), NULL, 0,
                              &call->reply_subscription);
}

static rn_status request(rn_client *client, struct event *event, int64_t deadline)
{
    struct call *call = &client->call;
    struct batch *previous_reply = call->reply_batch; /* The new request may quote it. */
    call->reply_batch = NULL;
    call->strings.topic = (struct bytes){0};

    struct buffer *attributes = &client->outbox.attributes;
    begin(call);
    attributes->size = 0;
    attributes_append(attributes, ATTRIBUTE_REPLY_TOPIC, buffer_bytes(&call->reply_topic));
    attributes_append(attributes, ATTRIBUTE_CORRELATION, MAP_KEY(call->id));
    buffer_append(attributes, event->attributes);
    event->attributes = buffer_bytes(attributes);

    outbox_seal(client); /* In a batch of its own, a refusal can only mean this event. */
    call->is_being_sent = true;
    rn_status status = outbox_publish(client, event, NULL, deadline);
    outbox_seal(client);
    call->is_being_sent = false;
    batch_release(&previous_reply);
    if (status != RN_OK)
        return status;
    call->batch_number = client->outbox.last_number;
    return await_outcome(client, deadline);
}

rn_status client_request(rn_client *client, struct event event, int timeout, const rn_event **reply)
{
    rn_status status = client_enter(client);
    if (status == RN_OK)
        status = listen_for_replies(client);
    if (status == RN_OK)
        status = request(client, &event, deadline_after(timeout));
    if (status == RN_TIMEOUT && !atomic_load(&client->interrupted))
        error_set(&client->error, "no answer came within %g s", timeout / 1000.0);
    *reply = status == RN_OK ? &client->call.reply : NULL;
    return client_leave(client, status);
}

rn_status rn_request(rn_client *client, const char *topic, const void *payload, size_t size,
                     int timeout, const rn_event **reply)
{
    struct event event = {.topic = bytes_of(topic), .payload = {payload, size}};
    return client_request(client, event, timeout, reply);
}

rn_status call_service(rn_client *client, struct service_request request, int64_t deadline)
{
    struct call *call = &client->call;
    batch_release(&call->reply_batch);
    call->strings.topic = (struct bytes){0};
    begin(call);
    call->service_subscription = client->last_subscription + 1; /* Its answer may come at once. */
    call->service_deadline = deadline;
    rn_status status = service_subscribe(client, request, NULL);
    if (status == RN_OK)
        status = await_outcome(client, deadline);
    if (status == RN_TIMEOUT)
        error_set(&client->error, "%s gave no answer in time", request.service);
    subscription_abandon(client, call->service_subscription);
    call->service_subscription = 0;
    call->done = true;
    return status;
}

static rn_status reply(rn_client *client, const struct event *request, struct event *event)
{
    if (!event_attribute(request, ATTRIBUTE_REPLY_TOPIC, &event->topic))
        return FAIL(&client->error, RN_INVALID, "the event on \"%.*s\" is not a request",
                    BYTES_ARGS(request->topic));

    struct buffer *attributes = &client->outbox.attributes;
    struct bytes correlation;
    attributes->size = 0;
    if (event_attribute(request, ATTRIBUTE_CORRELATION, &correlation))
        attributes_append(attributes, ATTRIBUTE_CORRELATION, correlation);
    event->attributes = buffer_bytes(attributes);

    rn_status status = outbox_publish(client, event, NULL, NEVER);
    outbox_seal(client); /* Somebody is waiting. */
    return status;
}

rn_status rn_reply(rn_client *client, const rn_event *request, const void *payload, size_t size)
{
    struct event event = {.payload = {payload, size}};
    rn_status status = client_enter(client);
    if (status == RN_OK)
        status = reply(client, request->event, &event);
    return client_leave(client, status);
}

void call_take_answer(rn_client *client, const struct message *answer)
{
    struct call *call = &client->call;
    if (!call->answer || answer->id != call->id)
        return;
    if (answer->code == RN_OK)
        buffer_append(call->answer, answer->text);
    if (!(answer->flags & ANSWER_CONTINUES))
        call_finish(client, (rn_status)answer->code, answer->text);
}

static bool is_open(const rn_client *client, const void *unused)
{
    (void)unused;
    return dialer_is_open(client->dialer);
}

rn_status client_manage(rn_client *client, const char *command, const char *const *options,
                        struct buffer *answer)
{
    struct buffer encoded = {0};
    rn_status status = client_enter(client);
    if (status == RN_OK && !options_append_list(&encoded, options))
        status = FAIL(&client->error, RN_INVALID, "the last option has no value");
    if (status == RN_OK)
        status = client_wait(client, FOR_BROKER, NEVER, is_open, NULL);
    if (status == RN_OK) {
        outbox_seal(client);
        begin(&client->call);
        client->call.answer = answer;
        dialer_send(client->dialer, &(struct message){.type = MESSAGE_MANAGE,
                                                      .id = client->call.id,
                                                      .text = bytes_of(command),
                                                      .options = buffer_bytes(&encoded)});
        status = await_outcome(client, NEVER);
    }
    buffer_release(&encoded);
    return client_leave(client, status);
}

void call_release(struct call *call)
{
    batch_release(&call->reply_batch);
    buffer_release(&call->reply_topic);
    event_strings_release(&call->strings);
}
