/* runnel sub: prints live events. */
#include "cli/listener.h"

#include <inttypes.h>

static rn_status read_options(struct listener *listener, const struct arguments *arguments,
                              struct error *error)
{
    const char *slow = argument_text(arguments, "slow");
    struct bytes policy = bytes_of(slow);
    if (slow && !bytes_are(policy, "oldest") && !bytes_are(policy, "latest") &&
        !bytes_are(policy, "disconnect"))
        return FAIL(error, RN_INVALID,
                    "--slow: there is no policy \"%s\"; choose oldest, latest or disconnect", slow);
    listener_set(listener, "slow", slow);
    listener_set(listener, "queue", argument_text(arguments, "queue"));
    listener_set(listener, "group", argument_text(arguments, "group"));
    listener_set(listener, "handled", "manually");

    uint64_t queue_size;
    rn_status status = argument_size(arguments, "queue", &queue_size, error);
    if (status == RN_OK)
        status = argument_count(arguments, "count", &listener->wanted, error);
    if (status == RN_OK)
        status = argument_duration(arguments, "timeout", &listener->idle_limit, error);
    return status;
}

static rn_status subscribe(struct listener *listener, struct error *error)
{
    struct connection *connection = &listener->connection;
    int64_t patience = listener->idle_limit == NEVER ? USUAL_PATIENCE : listener->idle_limit;
    rn_status status = connection_open(connection, patience, error);
    if (status != RN_OK)
        return status;
    status = rn_subscribe(connection->client, connection->topic, listener->options, NULL);
    if (status == RN_OK)
        command_log("subscribed");
    return connection_result(connection, status, error);
}

static rn_status listen_to_end(struct listener *listener, struct error *error)
{
    rn_status status = listener_run(listener, error);
    if (status == RN_TIMEOUT && listener->wanted != UINT64_MAX && !connection_is_interrupted())
        return FAIL(error, RN_TIMEOUT,
                    "only %" PRIu64 " of %" PRIu64 " events came before --timeout",
                    listener->received, listener->wanted);
    return status == RN_TIMEOUT || status == RN_END ? RN_OK : status;
}

static rn_status run(const struct arguments *arguments, struct error *error)
{
    struct listener listener;
    rn_status status = listener_prepare(&listener, arguments, error);
    if (status == RN_OK)
        status = read_options(&listener, arguments, error);
    if (status == RN_OK)
        status = subscribe(&listener, error);
    if (status == RN_OK)
        status = listen_to_end(&listener, error);
    listener_release(&listener);
    return status;
}

const struct command sub_command = {
    .name = "sub",
    .operands = "PATTERN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Prints events as they are published, retained values first.\n"
               "In a pattern, + stands for one level of a topic, and # for all the rest.",
    .example = "runnel sub 'sensors/#' -v\n"
               "runnel sub 'sensors/+/temp' --where 'payload() > 24' --count 1 --timeout 10m",
    .options =
        (const struct command_option[]){
            WHERE_OPTION,
            SELECT_OPTION,
            OPTION("group", "NAME", "share the events with the group's other members"),
            OPTION("count", "N", "end after this many events"),
            OPTION("timeout", "DURATION", "end after this long without an event"),
            OPTION("slow", "POLICY", "when the queue stays full: oldest, latest or disconnect"),
            OPTION("queue", "SIZE", "how much the broker may hold for this subscriber"),
            PRINTER_OPTIONS,
            BROKER_OPTION,
            {0},
        },
    .run = run,
};
