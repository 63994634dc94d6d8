#include "slets/plugins/kafka/client.h"

#include "base/clock.h"
#include "base/error.h"
#include "base/memory.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define PARTING (100 * MILLISECOND)
#define TOPIC_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-"

enum {
    EVENTS_PER_CALL = 64,
    KAFKA_TOPIC_MAX_SIZE = 249,
};

RN_PLUGIN(&kafka_source, &kafka_sink);

bool client_check_topic(const char *topic, char *reason, size_t reason_size)
{
    size_t size = strspn(topic, TOPIC_CHARACTERS);
    snprintf(reason, reason_size,
             "a Kafka topic has 1 to %d letters, digits, dots, hyphens and underscores",
             KAFKA_TOPIC_MAX_SIZE);
    return size && size <= KAFKA_TOPIC_MAX_SIZE && !topic[size];
}

void client_check(rn_slet *slet)
{
    int64_t timeout = rn_slet_integer(slet, "timeout");
    bool has_certificate = rn_slet_text(slet, "certificate") != NULL;
    if (!*rn_slet_text(slet, "brokers"))
        rn_slet_fail(slet, "brokers is empty; name at least one, such as kafka.example.org:9093");
    else if (!rn_slet_text(slet, "user") != !rn_slet_text(slet, "password"))
        rn_slet_fail(slet, "user and password go together; give both or neither");
    else if (has_certificate == !rn_slet_text(slet, "certificate-key"))
        rn_slet_fail(slet, "certificate and certificate-key go together; give both or neither");
    else if (!rn_slet_integer(slet, "tls") && (has_certificate || rn_slet_text(slet, "ca")))
        rn_slet_fail(slet, "ca and certificate are of no use without TLS; remove tls=\"false\"");
    else if (timeout < SECOND || timeout > 300 * SECOND)
        rn_slet_fail(slet, "timeout is beyond what librdkafka takes; give it 1s to 5m");
}

static bool apply(rd_kafka_conf_t *conf, const struct client_setting *settings, struct error *error)
{
    for (; settings->name; settings++) {
        if (settings->value &&
            rd_kafka_conf_set(conf, settings->name, settings->value, error->message,
                              sizeof error->message) != RD_KAFKA_CONF_OK)
            return false;
    }
    return true;
}

static bool apply_properties(rd_kafka_conf_t *conf, rn_slet *slet, int timeout, struct error *error)
{
    static const char *const protocols[2][2] = {{"plaintext", "sasl_plaintext"},
                                                {"ssl", "sasl_ssl"}};
    const char *user = rn_slet_text(slet, "user");
    char milliseconds[16];
    snprintf(milliseconds, sizeof milliseconds, "%d", timeout);
    const struct client_setting settings[] = {
        {"bootstrap.servers", rn_slet_text(slet, "brokers")},
        {"client.id", "runnel"},
        {"security.protocol", protocols[rn_slet_integer(slet, "tls")][user != NULL]},
        {"ssl.endpoint.identification.algorithm", "https"},
        {"ssl.ca.location", rn_slet_text(slet, "ca")},
        {"ssl.certificate.location", rn_slet_text(slet, "certificate")},
        {"ssl.key.location", rn_slet_text(slet, "certificate-key")},
        {"sasl.mechanism", user ? rn_slet_text(slet, "mechanism") : NULL},
        {"sasl.username", user},
        {"sasl.password", rn_slet_text(slet, "password")},
        {"socket.timeout.ms", milliseconds},
        {"socket.connection.setup.timeout.ms", milliseconds},
        {"api.version.request.timeout.ms", milliseconds},
        {"socket.keepalive.enable", "true"},
        {"socket.nagle.disable", "true"},
        {0},
    };
    return apply(conf, settings, error);
}

static bool make_handle(struct client *client, rn_slet *slet, rd_kafka_type_t type,
                        const struct client_setting *settings, struct error *error)
{
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL); /* What matters also comes as an event. */
    rd_kafka_conf_set_events(conf, RD_KAFKA_EVENT_ERROR |
                                       (type == RD_KAFKA_PRODUCER ? RD_KAFKA_EVENT_DR : 0));
    if (apply_properties(conf, slet, client->timeout, error) && apply(conf, settings, error))
        client->handle = rd_kafka_new(type, conf, error->message, sizeof error->message);
    if (!client->handle) {
        rd_kafka_conf_destroy(conf);
        return false;
    }
    client->events = rd_kafka_queue_get_main(client->handle);
    rd_kafka_queue_io_event_enable(client->events, client->bell, &(eventfd_t){1},
                                   sizeof(eventfd_t));
    client->topic = rd_kafka_topic_new(client->handle, rn_slet_text(slet, "topic"), NULL);
    return client->topic || FAIL(error, false, "%s", rd_kafka_err2str(rd_kafka_last_error()));
}

struct client *client_open(rn_slet *slet, rd_kafka_type_t type,
                           const struct client_setting *settings)
{
    struct client *client = memory_zeroed(sizeof *client);
    client->references = 1;
    client->timeout = (int)(rn_slet_integer(slet, "timeout") / MILLISECOND);
    client->bell = eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK); /* Events may come before it is set. */
    struct error error;
    if (client->bell < 0) {
        error_set(&error, "%s", strerror(errno));
    } else if (make_handle(client, slet, type, settings, &error)) {
        rn_slet_watch(slet, client->bell, RN_READABLE);
        return client;
    }
    error_prefix(&error, "cannot make a Kafka client: ");
    rn_slet_fail(slet, error.message);
    client_release(client);
    return NULL;
}

static void *destroy(void *context)
{
    struct client *client = context;
    for (int32_t partition = 0; partition < client->partitions; partition++)
        rd_kafka_consume_stop(client->topic, partition);
    if (client->topic)
        rd_kafka_topic_destroy(client->topic);
    if (client->handle) {
        if (rd_kafka_type(client->handle) == RD_KAFKA_PRODUCER)
            rd_kafka_purge(client->handle, RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
        for (rd_kafka_event_t *event; (event = rd_kafka_queue_poll(client->events, 0));)
            rd_kafka_event_destroy(event);
        rd_kafka_queue_destroy(client->events);
        rd_kafka_destroy(client->handle);
    }
    if (client->bell >= 0)
        close(client->bell);
    free(client);
    return NULL;
}

/* librdkafka waits for its threads, and one may be looking up a name. So that is left behind if it
 * takes long. */
void client_release(struct client *client)
{
    if (!client || atomic_fetch_sub(&client->references, 1) > 1)
        return;
    struct timespec deadline;
    clock_gettime(CLOCK_MONOTONIC, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + PARTING) / SECOND;
    deadline.tv_nsec = (deadline.tv_nsec + PARTING) % SECOND;
    pthread_t thread;
    if (pthread_create(&thread, NULL, destroy, client) != 0)
        destroy(client);
    else if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) != 0)
        pthread_detach(thread);
}

/* librdkafka rings only when the queue has been empty, so whoever leaves events there rings. */
void client_serve(struct client *client, rn_slet *slet, bool (*take)(rn_slet *, rd_kafka_event_t *))
{
    eventfd_read(client->bell, &(eventfd_t){0});
    bool goes_on = true;
    for (int i = 0; goes_on && i < EVENTS_PER_CALL; i++) {
        rd_kafka_event_t *event = rd_kafka_queue_poll(client->events, 0);
        if (!event)
            return;
        goes_on = take(slet, event);
        rd_kafka_event_destroy(event);
    }
    eventfd_write(client->bell, 1);
}

void client_complain(rn_slet *slet, const char *format, ...)
{
    struct error error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error.message, sizeof error.message, format, arguments);
    va_end(arguments);
    (rn_slet_is_once(slet) ? rn_slet_fail : rn_slet_note_trouble)(slet, error.message);
}

void client_note_error(rn_slet *slet, rd_kafka_event_t *event)
{
    if (rd_kafka_event_error(event) != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN) /* Each has had one. */
        rn_slet_note_trouble(slet, rd_kafka_event_error_string(event));
}
