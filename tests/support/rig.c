#include "tests/support/rig.h"

#include "base/random.h"
#include "broker/session.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <inttypes.h>
#include <stdio.h>

static void start_job(void *context, struct job *job)
{
    buffer_append(&((struct rig *)context)->jobs, MAP_KEY(job));
}

static void add_nothing(void *context, json_t *status)
{
    (void)context, (void)status;
}

void rig_start(struct rig *rig, const char *in_broker)
{
    rig_start_in(rig, NULL, in_broker);
}

void rig_start_in(struct rig *rig, const char *cluster, const char *in_broker)
{
    *rig = (struct rig){.now = {1000 * SECOND, 1700000000 * SECOND}};
    const char *text = scratch_printf(
        "<runnel><broker name='rig' data='data' %s>%s</broker></runnel>",
        cluster ? scratch_printf("cluster='%s'", cluster) : "", in_broker ? in_broker : "");
    struct buffer report = {0};
    cr_assert_eq(config_load(scratch_write("rig.xml", text), &rig->config, &report), RN_OK, "%s",
                 buffer_string(&report));
    buffer_release(&report);

    struct error error;
    struct broker_host host = {
        .context = rig, .start_job = start_job, .add_to_status = add_nothing};
    cr_assert_eq(broker_new(rig->config, &host, rig->now, &rig->broker, &error), RN_OK, "%s",
                 error.message);
}

static bool run_jobs(struct rig *rig)
{
    if (rig->disk_is_stuck || rig->jobs.size == 0)
        return false;
    struct buffer jobs = rig->jobs;
    rig->jobs = (struct buffer){0};
    for (struct job **job = (struct job **)jobs.data; (char *)job < jobs.data + jobs.size; job++) {
        (*job)->run(*job);
        (*job)->finish(*job);
    }
    buffer_release(&jobs);
    return true;
}

void rig_run_one_job(struct rig *rig)
{
    cr_assert_gt(rig->jobs.size, 0);
    struct job *job = *(struct job **)rig->jobs.data;
    rig->jobs.size -= sizeof job;
    memmove(rig->jobs.data, rig->jobs.data + sizeof job, rig->jobs.size);
    job->run(job);
    job->finish(job);
    broker_turn(rig->broker);
}

void rig_stop(struct rig *rig)
{
    rig->disk_is_stuck = false;
    broker_begin_draining(rig->broker);
    rig_settle(rig);
    broker_close(rig->broker);
    run_jobs(rig);
    broker_destroy(&rig->broker);
    config_destroy(&rig->config);
    buffer_release(&rig->jobs);
    list_each (client, &rig->clients, struct rig_client, in_rig) {
        buffer_release(&client->log);
        free(client);
    }
}

void rig_settle(struct rig *rig)
{
    for (bool busy = true; busy;) {
        broker_set_time(rig->broker, rig->now);
        broker_turn(rig->broker);
        busy = run_jobs(rig);
        list_each (client, &rig->clients, struct rig_client, in_rig) {
            if (client->session && client->reads && client->credited < client->cost) {
                rig_credit(client, client->cost - client->credited);
                busy = true;
            }
        }
    }
}

void rig_advance(struct rig *rig, int64_t duration)
{
    for (int64_t passed = 0; passed < duration; passed += 10 * MILLISECOND) {
        rig->now.steady += 10 * MILLISECOND;
        rig->now.wall += 10 * MILLISECOND;
        rig_settle(rig);
    }
}

static void take_events(struct rig_client *client, const struct batch *batch)
{
    client->cost += batch_cost(batch);
    for (struct batch_reader reader = batch_read(batch); batch_next(&reader);) {
        const struct event *event = &reader.event;
        client->events++;
        client->out_of_order |= event->counter <= client->last_counter;
        client->unaccounted |= event->counter > client->events + client->missed;
        client->last_counter = event->counter;
        client->last_seq = event->seq;
        if (client->log.size < 8 * KIB && event->payload.size < KIB)
            buffer_printf(&client->log, "%.*s ", BYTES_ARGS(event->payload));
    }
}

static bool take_message(struct peer *peer, const struct message *message)
{
    static const char *const gaps[] = {"", "<=", "?"};
    struct rig_client *client = (struct rig_client *)peer;
    if (message->text.size && message->type != MESSAGE_GAP)
        snprintf(client->reason, sizeof client->reason, "%.*s", BYTES_ARGS(message->text));
    client->subscribed += message->type == MESSAGE_SUBSCRIBED;
    client->ends += message->type == MESSAGE_END;
    client->echoes += message->type == MESSAGE_ECHO;
    client->doubtful_echoes += message->type == MESSAGE_ECHO && message->flags & ECHO_DOUBTFUL;

    if (message->type == MESSAGE_DELIVER) {
        take_events(client, message->batch);
    } else if (message->type == MESSAGE_ACK) {
        client->acknowledged = message->id;
        client->refused += message->count;
        client->level = message->flags;
    } else if (message->type == MESSAGE_ASSURE) {
        client->assured_by = message->code;
    } else if (message->type == MESSAGE_GAP) {
        client->gaps++;
        client->missed += message->count;
        buffer_printf(&client->log, "[gap %s%" PRIu64 "] ", gaps[message->code], message->count);
    }
    return true;
}

static void note_closed(struct peer *peer)
{
    ((struct rig_client *)peer)->session = NULL;
}

struct rig_client *rig_connect(struct rig *rig)
{
    return rig_connect_with(rig, (struct bytes){0});
}

struct rig_client *rig_connect_with(struct rig *rig, struct bytes options)
{
    struct rig_client *client = memory_zeroed(sizeof *client);
    client->peer = (struct peer){.send = take_message, .closed = note_closed};
    client->rig = rig;
    client->reads = true;
    random_fill(client->origin, ORIGIN_SIZE);
    list_append(&rig->clients, &client->in_rig);
    struct message hello = {.type = MESSAGE_HELLO,
                            .code = PROTOCOL_VERSION,
                            .count = DEFAULT_WINDOW,
                            .text = bytes_of(PROTOCOL_NAME),
                            .options = options};
    client->session = session_open(rig->broker, &client->peer, &hello);
    cr_assert_not_null(client->session, "%s", client->reason);
    return client;
}

void rig_send(struct rig_client *client, struct message message)
{
    cr_assert_not_null(client->session, "the session has ended: %s", client->reason);
    session_receive(client->session, &message);
}

void rig_subscribe(struct rig_client *client, uint64_t id, const char *pattern,
                   const char *const *options, uint64_t flags)
{
    struct buffer encoded = {0};
    options_append_list(&encoded, options);
    rig_send(client, (struct message){.type = MESSAGE_SUBSCRIBE,
                                      .id = id,
                                      .flags = flags,
                                      .text = bytes_of(pattern),
                                      .options = buffer_bytes(&encoded)});
    buffer_release(&encoded);
    rig_settle(client->rig);
}

struct rig_client *rig_subscriber(struct rig *rig, const char *pattern, const char *const *options)
{
    struct rig_client *client = rig_connect(rig);
    rig_subscribe(client, 1, pattern, options, 0);
    cr_assert_eq(client->subscribed, 1, "%s", client->reason);
    return client;
}

void rig_credit(struct rig_client *client, uint64_t cost)
{
    client->credited =
        client->credited + cost < client->cost ? client->credited + cost : client->cost;
    rig_send(client, (struct message){.type = MESSAGE_CREDIT, .count = client->credited});
}

void rig_publish(struct rig_client *client, const char *topic, const char *payload, unsigned count,
                 uint32_t flags)
{
    struct batch_writer writer = {0};
    struct event event = {.origin = client->origin,
                          .published = client->rig->now.wall,
                          .time = client->rig->now.wall,
                          .flags = flags,
                          .topic = bytes_of(topic),
                          .payload = bytes_of(payload)};
    for (unsigned i = 0; i < count; i++) {
        event.counter = ++client->counter;
        batch_append(&writer, &event);
    }
    struct batch *batch = batch_finish(&writer);
    rig_send(client, (struct message){.type = MESSAGE_PUBLISH,
                                      .id = ++client->published,
                                      .count = client->acknowledged,
                                      .batch = batch});
    batch_release(&batch);
    rig_settle(client->rig);
}

unsigned rig_flood(struct rig_client *client, const char *topic, unsigned batches)
{
    char payload[KIB + 1] = {0};
    memset(payload, 'x', KIB);
    unsigned sent = 0;
    for (; sent < batches && client->session->inbound.cost < PUBLISH_WINDOW / 2; sent++)
        rig_publish(client, topic, payload, 64, 0);
    return sent;
}

const char *rig_log(struct rig_client *client)
{
    const char *log = scratch_printf("%.*s", (int)client->log.size - (client->log.size > 0),
                                     buffer_string(&client->log));
    client->log.size = 0;
    return log;
}
