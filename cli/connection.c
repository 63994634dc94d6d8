#include "cli/connection.h"

#include "channels/part.h"
#include "connectors/client/part.h"

#include <ctype.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>

#define URI_SCHEME "runnel://"

/* A signal's handler can reach nothing but globals. */
static rn_client *_Atomic client_to_interrupt;
static atomic_bool interrupted;

static void on_signal(int number)
{
    (void)number;
    interrupted = true;
    rn_client *client = client_to_interrupt;
    if (client)
        client_interrupt(client); // NOLINT(bugprone-signal-handler): it is made for this.
}

void connection_catch_signals(void)
{
    struct sigaction action = {.sa_handler = on_signal};
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool connection_is_interrupted(void)
{
    return atomic_load_explicit(&interrupted, memory_order_relaxed);
}

static rn_status read_uri(struct connection *connection, const char *uri, struct error *error)
{
    const char *path = strchr(uri + strlen(URI_SCHEME), '/');
    if (!path)
        return FAIL(error, RN_INVALID, "\"%s\" has no topic; write runnel://HOST/TOPIC", uri);
    if (connection->brokers)
        return FAIL(error, RN_INVALID, "the URI names a broker already; leave out --broker");
    buffer_append(&connection->uri_broker, (struct bytes){uri, (size_t)(path - uri)});

    for (const char *at = path + 1; *at; at++) {
        char byte = *at;
        if (byte == '%' && isxdigit((uint8_t)at[1]) && isxdigit((uint8_t)at[2])) {
            byte = (char)strtol((const char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        } else if (byte == '%' || byte == '?') {
            byte = '\0';
        }
        if (!byte)
            return FAIL(error, RN_INVALID,
                        "the URI's topic has a stray %% or ?; write them as %%25 and %%3F");
        buffer_append_byte(&connection->uri_topic, byte);
    }
    connection->brokers = buffer_string(&connection->uri_broker);
    connection->topic = buffer_string(&connection->uri_topic);
    return RN_OK;
}

rn_status connection_prepare(struct connection *connection, const struct arguments *arguments,
                             struct error *error)
{
    *connection = (struct connection){.client = rn_client_new(),
                                      .topic = argument_operand(arguments, 0),
                                      .brokers = argument_text(arguments, "broker")};
    if (bytes_start_with(bytes_of(connection->topic), URI_SCHEME))
        return read_uri(connection, connection->topic, error);
    return RN_OK;
}

void connection_release(struct connection *connection)
{
    client_to_interrupt = NULL;
    rn_client_destroy(&connection->client);
    buffer_release(&connection->uri_topic);
    buffer_release(&connection->uri_broker);
}

static void set_patience(struct connection *connection, int64_t patience)
{
    int64_t milliseconds = patience / MILLISECOND;
    rn_set_patience(connection->client, milliseconds > INT_MAX ? -1 : (int)milliseconds);
}

rn_status connection_open(struct connection *connection, int64_t patience, struct error *error)
{
    client_to_interrupt = connection->client;
    connection_catch_signals();

    /* Even a broker that is there needs a moment; and a long wait should not be a silent one. */
    patience = patience < SECOND ? SECOND : patience;
    set_patience(connection, patience < USUAL_PATIENCE ? patience : USUAL_PATIENCE);
    rn_status status = rn_connect(connection->client, connection->brokers);
    if (status == RN_UNREACHABLE && patience > USUAL_PATIENCE) {
        command_log("still trying: %s", rn_error(connection->client));
        set_patience(connection, patience - USUAL_PATIENCE);
        status = rn_connect(connection->client, connection->brokers);
    }
    set_patience(connection, patience);
    return connection_result(connection, status, error);
}

rn_status connection_check_channel(struct connection *connection, struct error *error)
{
    struct bytes topic = bytes_of(connection->topic);
    if (!is_bare_part(topic) || strstr(topic.data, "{{"))
        return RN_OK;
    return part_check_channel(connection->client, topic.data, error);
}

rn_status connection_result(const struct connection *connection, rn_status status,
                            struct error *error)
{
    if (status != RN_OK)
        error_set(error, "%s", rn_error(connection->client));
    return status;
}
