#include "cli/listener.h"

#include "channels/topic.h"
#include "filters/expression.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

/* How often a listener with nothing to print looks whether anybody still reads it. */
#define LOOK_SPACING (500 * MILLISECOND)

void listener_set(struct listener *listener, const char *name, const char *value)
{
    assert(listener->option_count < COUNT_OF(listener->numbers));
    if (value) {
        listener->options[2 * listener->option_count] = name;
        listener->options[2 * listener->option_count++ + 1] = value;
    }
}

void listener_set_number(struct listener *listener, const char *name, int64_t value)
{
    char *text = listener->numbers[listener->option_count];
    snprintf(text, sizeof listener->numbers[0], "%" PRId64, value);
    listener_set(listener, name, text);
}

static rn_status check_expressions(const char *where, const char *select, struct error *error)
{
    struct expression *condition = NULL;
    struct selection *selection = NULL;
    rn_status status = RN_OK;
    if (where)
        status =
            argument_blame("where", expression_compile(bytes_of(where), &condition, error), error);
    if (select && status == RN_OK)
        status =
            argument_blame("select", selection_compile(bytes_of(select), &selection, error), error);
    expression_destroy(&condition);
    selection_destroy(&selection);
    return status;
}

rn_status listener_prepare(struct listener *listener, const struct arguments *arguments,
                           struct error *error)
{
    *listener = (struct listener){.wanted = UINT64_MAX, .idle_limit = NEVER};
    const char *where = argument_text(arguments, "where");
    const char *select = argument_text(arguments, "select");
    listener_set(listener, "where", where);
    listener_set(listener, "select", select);

    rn_status status = printer_start(&listener->printer, arguments, error);
    if (status == RN_OK)
        status = connection_prepare(&listener->connection, arguments, error);
    if (status == RN_OK)
        status = pattern_check(bytes_of(listener->connection.topic), error);
    return status == RN_OK ? check_expressions(where, select, error) : status;
}

void listener_release(struct listener *listener)
{
    connection_release(&listener->connection);
    printer_release(&listener->printer);
}

/* An event counts as handled only once it has left this process. */
static rn_status write_piece(struct listener *listener, struct error *error)
{
    rn_status status;
    do {
        status = printer_write(&listener->printer, error);
    } while (status == RN_TIMEOUT && !connection_is_interrupted());
    if (!printer_pending(&listener->printer))
        rn_handled(listener->connection.client);
    return status;
}

/* After a signal, it goes on for as long as the reader does. */
static rn_status write_all(struct listener *listener, struct error *error)
{
    rn_status status = RN_OK;
    while (status == RN_OK && printer_pending(&listener->printer))
        status = write_piece(listener, error);
    return status;
}

static rn_status print(struct listener *listener, const rn_event *event, struct error *error)
{
    printer_add(&listener->printer, client_event(event));
    listener->received++;
    rn_status status = RN_OK;
    while (status == RN_OK && printer_is_full(&listener->printer))
        status = write_piece(listener, error);
    return status;
}

static rn_status log_gap(struct listener *listener, const rn_event *notice, struct error *error)
{
    uint64_t missed;
    rn_gap gap = rn_event_missed(notice, &missed);
    rn_status status = write_all(listener, error); /* So that it stands at the place of the loss. */
    if (gap == RN_GAP_UNKNOWN)
        command_log("gap: unknown");
    else
        command_log("gap: %s%" PRIu64 " events", gap == RN_GAP_AT_MOST ? "up to " : "", missed);
    listener->has_gaps = true;
    return status;
}

/* A replay can be quiet for long while the broker searches. Any answer shows that it is there. */
static bool broker_is_gone(struct listener *listener)
{
    struct buffer answer = {0};
    rn_status status = client_manage(listener->connection.client, "status", NULL, &answer);
    if (status == RN_UNREACHABLE) /* Perhaps only for a moment; this call waits for its return. */
        status = client_manage(listener->connection.client, "status", NULL, &answer);
    buffer_release(&answer);
    return status == RN_UNREACHABLE;
}

/* Like rn_next(), within the idle limit. */
static rn_status await_event(struct listener *listener, const rn_event **event)
{
    int64_t start = clock_steady();
    for (int64_t idle = 0; idle < listener->idle_limit; idle = clock_steady() - start) {
        int64_t left = listener->idle_limit - idle;
        int timeout = (int)((left < LOOK_SPACING ? left : LOOK_SPACING) / MILLISECOND) + 1;
        rn_status status = rn_next(listener->connection.client, timeout, event);
        if (status != RN_TIMEOUT || connection_is_interrupted() || printer_is_unread())
            return status;
        if (listener->is_replay && broker_is_gone(listener))
            return RN_UNREACHABLE;
    }
    return RN_TIMEOUT;
}

/* Sets `*ending` when the subscription has no more to give. The result is the output's. */
static rn_status take_next(struct listener *listener, rn_status *ending, struct error *error)
{
    const rn_event *event;
    rn_status status = rn_next(listener->connection.client, 0, &event);
    if (status == RN_TIMEOUT && printer_pending(&listener->printer))
        return write_piece(listener, error);
    if (status == RN_TIMEOUT)
        status = await_event(listener, &event);

    if (status == RN_OK)
        return print(listener, event, error);
    if (status == RN_GAP)
        return log_gap(listener, event, error);
    *ending = connection_result(&listener->connection, status, error);
    return status == RN_TIMEOUT && printer_is_unread() ? RN_END : RN_OK;
}

rn_status listener_run(struct listener *listener, struct error *error)
{
    rn_status output = RN_OK, ending = RN_OK;
    while (output == RN_OK && ending == RN_OK && listener->received < listener->wanted) {
        if (connection_is_interrupted())
            ending = RN_TIMEOUT;
        else
            output = take_next(listener, &ending, error);
    }
    /* The signal itself ends one wait for the reader, so the first RN_TIMEOUT proves nothing. */
    if (output == RN_OK || output == RN_TIMEOUT) {
        ending = output == RN_TIMEOUT ? RN_TIMEOUT : ending;
        output = write_all(listener, error);
    }
    if (output == RN_TIMEOUT)
        command_log("%zu bytes of output are lost, as nothing was reading them",
                    printer_pending(&listener->printer));
    return output != RN_OK ? output : ending == RN_END ? RN_OK : ending;
}
