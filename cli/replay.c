/* runnel replay: prints recorded events. */
#include "base/timestamp.h"
#include "cli/listener.h"

/* Each passes an option on as a plain number, and leaves `*value` alone if it is absent. */
static rn_status read_count(struct listener *listener, const struct arguments *arguments,
                            const char *name, uint64_t *value, struct error *error)
{
    rn_status status = argument_count(arguments, name, value, error);
    if (status == RN_OK && argument_given(arguments, name))
        listener_set_number(listener, name, (int64_t)*value);
    return status;
}

static rn_status read_time(struct listener *listener, const struct arguments *arguments,
                           const char *name, int64_t *value, struct error *error)
{
    const char *text = argument_text(arguments, name);
    if (!text)
        return RN_OK;
    rn_status status =
        timestamp_parse(bytes_of(text), listener->printer.zone, clock_wall(), value, error);
    listener_set_number(listener, name, *value);
    return argument_blame(name, status, error);
}

static rn_status read_options(struct listener *listener, const struct arguments *arguments,
                              struct error *error)
{
    uint64_t first = 0, last = UINT64_MAX;
    int64_t since = INT64_MIN, until = INT64_MAX;
    if (read_count(listener, arguments, "from-seq", &first, error) != RN_OK ||
        read_count(listener, arguments, "to-seq", &last, error) != RN_OK ||
        read_count(listener, arguments, "limit", &listener->wanted, error) != RN_OK ||
        read_time(listener, arguments, "since", &since, error) != RN_OK ||
        read_time(listener, arguments, "until", &until, error) != RN_OK)
        return RN_INVALID;
    if (first > last)
        return FAIL(error, RN_INVALID, "--from-seq is past --to-seq; swap them");
    if (since > until)
        return FAIL(error, RN_INVALID, "--since is later than --until; swap them");
    return RN_OK;
}

static rn_status replay(struct listener *listener, struct error *error)
{
    struct connection *connection = &listener->connection;
    rn_status status = rn_replay(connection->client, connection->topic, listener->options, NULL);
    if (status != RN_OK)
        return connection_result(connection, status, error);

    listener->is_replay = true;
    status = listener_run(listener, error);
    if (status == RN_TIMEOUT)
        return FAIL(error, RN_FAILED, "interrupted before the end of the replay");
    if (status == RN_OK && listener->has_gaps)
        return FAIL(error, RN_FAILED, "the replay is incomplete: it has the gaps logged above");
    return status == RN_END ? RN_OK : status;
}

static rn_status run(const struct arguments *arguments, struct error *error)
{
    struct listener listener;
    rn_status status = listener_prepare(&listener, arguments, error);
    if (status == RN_OK)
        status = read_options(&listener, arguments, error);
    if (status == RN_OK)
        status = connection_open(&listener.connection, USUAL_PATIENCE, error);
    if (status == RN_OK)
        status = replay(&listener, error);
    listener_release(&listener);
    return status;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "PATTERN",
    .least_operands = 1,
    .most_operands = 1,
    .summary = "Prints recorded events, then ends.\n"
               "A time is a date such as '2026-01-31 14:00', 'yesterday 22:00', -10m, or epoch "
               "seconds.",
    .example = "runnel replay 'sensors/#' --since -1h --where 'temp > 24' -v",
    .options =
        (const struct command_option[]){
            OPTION("since", "TIME", "from this event time on"),
            OPTION("until", "TIME", "before this event time"),
            OPTION("from-seq", "N", "from this place in the archive on"),
            OPTION("to-seq", "N", "up to and including this place"),
            WHERE_OPTION,
            SELECT_OPTION,
            OPTION("limit", "N", "at most this many events"),
            PRINTER_OPTIONS,
            BROKER_OPTION,
            {0},
        },
    .run = run,
};
