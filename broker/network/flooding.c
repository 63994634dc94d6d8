#include "broker/network/flooding.h"

#include "broker/links/border.h"
#include "broker/links/link.h"
#include "broker/network/announcing.h"
#include "broker/network/routes.h"
#include "broker/session.h"
#include "broker/state.h"

static void send_record(struct link *link, const struct unit *unit, uint64_t flags)
{
    const struct record *record = flags & RECORD_IS_SUMMARY ? &unit->summary : &unit->shape;
    if (record->version)
        session_send(link->session, &(struct message){.type = MESSAGE_RECORD,
                                                      .id = unit->id,
                                                      .code = unit->scope,
                                                      .count = record->version,
                                                      .flags = flags,
                                                      .batch = record->bytes});
}

/* `awaited` may be NULL. */
static void spread(struct broker *broker, const struct unit *unit, uint64_t flags,
                   const struct link *except, struct buffer *awaited)
{
    list_each (link, &broker->links, struct link, in_broker) {
        if (link == except || link->border || link->scope < unit->scope)
            continue;
        send_record(link, unit, flags);
        if (awaited)
            link_set_add(awaited, link);
    }
}

void flooding_send_shape(struct broker *broker, const struct unit *unit)
{
    spread(broker, unit, 0, NULL, NULL);
}

void flooding_repeat(struct broker *broker, const struct unit *unit)
{
    spread(broker, unit, 0, NULL, NULL);
    spread(broker, unit, RECORD_IS_SUMMARY, NULL, NULL);
}

void flooding_greet_link(struct link *link)
{
    const struct network *network = &link->session->broker->network;
    for (unsigned scope = 0; scope <= link->scope; scope++) {
        list_each (unit, &network->scopes[scope].units, struct unit, in_scope) {
            unit->was_withheld |= !unit->is_reachable;
            if (unit->is_reachable) {
                send_record(link, unit, RECORD_IS_SUMMARY);
                send_record(link, unit, 0);
            }
        }
    }
}

static void send_echo(struct link *link, struct message echo)
{
    echo.type = MESSAGE_ECHO;
    session_send(link->session, &echo);
}

void flooding_drop_echo(struct network *network, struct unit *unit)
{
    list_remove(&network->echoing, &unit->echo.in_network);
    buffer_release(&unit->echo.awaited);
    free(unit->echo.silent);
    unit->echo = (struct echo){0};
}

static void finish_echo(struct broker *broker, struct unit *unit)
{
    struct echo *echo = &unit->echo;
    if (unit->id == broker->network.id)
        announcing_take_echo(broker, unit->scope, echo->is_doubtful, echo->silent);
    else if (echo->owed_to)
        send_echo(echo->owed_to, (struct message){.id = unit->id,
                                                  .code = unit->scope,
                                                  .count = echo->version,
                                                  .flags = echo->is_doubtful ? ECHO_DOUBTFUL : 0,
                                                  .text = bytes_of(echo->silent)});
    flooding_drop_echo(&broker->network, unit);
}

static void spread_with_echo(struct broker *broker, struct unit *unit, struct link *from)
{
    unit->echo.version = unit->last_echoed = unit->summary.version;
    unit->echo.owed_to = from;
    list_append(&broker->network.echoing, &unit->echo.in_network);
    spread(broker, unit, RECORD_IS_SUMMARY | RECORD_WANTS_ECHO, from, &unit->echo.awaited);
    broker->network.needs_run = true;
}

void flooding_send_summary(struct broker *broker, struct unit *unit)
{
    flooding_drop_echo(&broker->network, unit);
    spread_with_echo(broker, unit, NULL);
}

void flooding_send_interim_summary(struct broker *broker, const struct unit *unit)
{
    spread(broker, unit, RECORD_IS_SUMMARY, NULL, NULL);
}

/* A summary whose echo was doubtful comes again, and then only its version is new. */
static bool store_summary(struct network *network, struct unit *unit, struct record summary)
{
    if (unit->summary.bytes && bytes_equal(unit->summary.bytes->events, summary.bytes->events)) {
        unit->summary.version = summary.version;
        return true;
    }
    if (!unit_set_summary(unit, summary))
        return false;
    if (unit->scope > 0)
        network->scopes[unit->scope - 1].inputs_changed = true;
    network->routes_are_stale = network->scopes[unit->scope].interests_are_stale = true;
    network->generation++;
    return true;
}

static bool take_summary(struct link *from, struct unit *unit, const struct message *message)
{
    struct broker *broker = from->session->broker;
    if (message->flags & RECORD_WANTS_ECHO &&
        list_holds(&broker->network.echoing, &unit->echo.in_network)) {
        unit->echo.is_doubtful = true;
        finish_echo(broker, unit);
    }
    if (!store_summary(&broker->network, unit, (struct record){message->count, message->batch}))
        return false;

    if (message->flags & RECORD_WANTS_ECHO)
        spread_with_echo(broker, unit, from);
    else
        spread(broker, unit, RECORD_IS_SUMMARY, from, NULL);
    return true;
}

static bool take_shape(struct link *from, struct unit *unit, const struct message *message)
{
    struct broker *broker = from->session->broker;
    if (!unit_set_shape(unit, (struct record){message->count, message->batch}))
        return false;
    broker->network.routes_are_stale = broker->network.scopes[unit->scope].paths_are_stale = true;
    spread(broker, unit, 0, from, NULL);
    return true;
}

/* A copy that wants no echo, as from a new link, may have come first. Then nobody has asked the
 * brokers beyond this one. */
static void echo_known(struct link *link, const struct unit *unit, uint64_t version)
{
    send_echo(link, (struct message){.id = unit->id,
                                     .code = unit->scope,
                                     .count = version,
                                     .flags = version > unit->last_echoed ? ECHO_DOUBTFUL : 0});
}

void flooding_take_record(struct session *session, const struct message *message)
{
    struct broker *broker = session->broker;
    if (message->code > session->link->scope || session->link->border) {
        session_end(session, RN_INVALID, "a record from inside a cluster that is not ours");
        return;
    }
    struct unit *unit = unit_obtain(broker, (unsigned)message->code, message->id);
    bool is_summary = message->flags & RECORD_IS_SUMMARY;
    unit->heard_at = broker->now.steady;
    if (unit->id == broker->network.id ||
        message->count <= (is_summary ? unit->summary.version : unit->shape.version)) {
        if (message->flags & RECORD_WANTS_ECHO)
            echo_known(session->link, unit, message->count);
        return;
    }
    broker->network.needs_run = true;
    if (!(is_summary ? take_summary : take_shape)(session->link, unit, message))
        session_end(session, RN_INVALID, "malformed record");
}

static void note_silent(struct echo *echo, struct bytes name)
{
    if (name.size && !echo->silent)
        echo->silent = memory_string(name.data, name.size);
}

void flooding_take_echo(struct session *session, const struct message *message)
{
    struct network *network = &session->broker->network;
    struct unit *unit = unit_find(network, message->code, message->id);
    if (!unit || unit->echo.version != message->count ||
        !link_set_remove(&unit->echo.awaited, session->link))
        return;
    unit->echo.is_doubtful |= message->flags & ECHO_DOUBTFUL;
    note_silent(&unit->echo, message->text);
    network->needs_run |= unit->echo.awaited.size == 0;
}

void flooding_lose_link(struct link *link)
{
    list_each (unit, &link->session->broker->network.echoing, struct unit, echo.in_network) {
        if (unit->echo.owed_to == link)
            unit->echo.owed_to = NULL;
        if (link_set_remove(&unit->echo.awaited, link)) {
            unit->echo.is_doubtful = true;
            note_silent(&unit->echo, bytes_of(link->session->left_cleanly ? "" : link->name));
        }
    }
}

/* Whether the scope outside has confirmed the unit's summary, as far as that is up to this broker.
 */
static bool is_confirmed_outside(struct broker *broker, struct unit *unit)
{
    struct echo *echo = &unit->echo;
    const struct scope *outer = unit->scope ? &broker->network.scopes[unit->scope - 1] : NULL;
    if (!outer || !outer->leads) {
        echo->is_doubtful |= echo->upper_round != 0;
        return true;
    }
    if (!echo->upper_round)
        echo->upper_round = announcing_ask_for_round(&broker->network, unit->scope - 1);
    if (outer->rounds_done < echo->upper_round)
        return false;
    note_silent(echo, bytes_of(outer->silent));
    return true;
}

void flooding_finish_echoes(struct broker *broker)
{
    routes_refresh(broker);
    list_each (unit, &broker->network.echoing, struct unit, echo.in_network) {
        unit->echo.is_doubtful |= !unit->via && !unit_is_own(&broker->network, unit);
        if (is_confirmed_outside(broker, unit) && unit->echo.awaited.size == 0 &&
            (unit_is_own(&broker->network, unit) || borders_are_settled(broker, NULL)))
            finish_echo(broker, unit);
    }
}
