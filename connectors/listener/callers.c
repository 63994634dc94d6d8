#include "connectors/listener/callers.h"

#include "base/log.h"
#include "base/memory.h"
#include "connectors/wire/braid.h"
#include "connectors/wire/credentials.h"
#include "connectors/wire/owner.h"

#include <errno.h>
#include <stdio.h>

struct connection {
    struct peer peer;
    struct callers *callers;
    struct session *session;

    uint64_t capabilities;            /* That it asked for. */
    struct braid *braid;              /* From its WELCOME on, if they call for one. */
    char (*stripes)[SAFE_ROUTE_SIZE]; /* The routes of its further connections. */
    unsigned stripe_count;

    size_t route_size;
    char route[];
};

static struct bytes route_of(const struct connection *connection)
{
    return (struct bytes){connection->route, connection->route_size};
}

static struct bytes route_of_stripe(const struct connection *connection, unsigned stripe)
{
    return stripe ? (struct bytes){connection->stripes[stripe - 1], SAFE_ROUTE_SIZE}
                  : route_of(connection);
}

static bool connection_send(struct peer *peer, const struct message *message)
{
    struct connection *connection = (struct connection *)peer;
    struct message changed;
    unsigned stripe = 0;
    if (connection->braid) {
        stripe = braid_wrap(connection->braid, message, connection->stripe_count + 1, &changed);
        message = &changed;
    } else if (message->type == MESSAGE_WELCOME && connection->capabilities) {
        connection->braid = braid_new(connection->capabilities);
        changed = *message;
        changed.flags |= connection->capabilities;
        message = &changed;
    }
    struct callers *callers = connection->callers;
    int failure = callers->send(callers, route_of_stripe(connection, stripe), message);
    if (failure == EAGAIN)
        log_warning("ended a session: it has left %d answers unread", UNREAD_MESSAGES_MAX);
    return !failure;
}

static void connection_closed(struct peer *peer)
{
    struct connection *connection = (struct connection *)peer;
    struct callers *callers = connection->callers;
    for (unsigned i = 0; i <= connection->stripe_count; i++)
        map_remove(&callers->by_route, route_of_stripe(connection, i));
    braid_destroy(&connection->braid);
    free(connection->stripes);
    free(connection);
}

/* NULL if there is none. */
static const char *objection_to(const struct parcel *hello, bool is_encrypted)
{
    if (!is_encrypted && options_find(hello->message.options, PASSWORD_OPTION).data)
        return "this listener does not encrypt, so it takes no password";
    if (hello->route.size < SAFE_ROUTE_SIZE &&
        (is_encrypted || options_find(hello->message.options, OWNER_OPTION).data))
        return "give the socket 16 random bytes as its routing id, so that nobody can take its "
               "place";
    return NULL;
}

static void greet(struct callers *callers, const struct parcel *hello)
{
    struct curve_key key = doorman_proven_key(callers->doorman, hello->user_id);
    const char *objection = objection_to(hello, key_is_set(&key));
    if (objection) {
        session_note_turned_away(callers->broker, bytes_of(hello->address), objection);
        callers->send(callers, hello->route,
                      &(struct message){
                          .type = MESSAGE_BYE, .code = RN_REFUSED, .text = bytes_of(objection)});
        return;
    }
    struct connection *connection = memory_zeroed(sizeof *connection + hello->route.size);
    connection->peer =
        (struct peer){connection_send, connection_closed, hello->is_inside, .key = key};
    snprintf(connection->peer.address, sizeof connection->peer.address, "%s",
             hello->address ? hello->address : "");
    connection->callers = callers;
    if (hello->route.size >= SAFE_ROUTE_SIZE && options_find(hello->message.options, "broker").data)
        connection->capabilities = hello->message.flags & (CAPABILITY_COMPRESS | CAPABILITY_STRIPE);
    connection->route_size = hello->route.size;
    memcpy(connection->route, hello->route.data, hello->route.size);

    map_put(&callers->by_route, route_of(connection), connection);
    struct session *session = session_open(callers->broker, &connection->peer, &hello->message);
    if (session)
        connection->session = session;
}

static void turn_away(struct callers *callers, const struct parcel *parcel)
{
    struct message bye = {.type = MESSAGE_BYE,
                          .code = RN_UNREACHABLE,
                          .text = bytes_of("unknown session; send HELLO first")};
    if (parcel->malformed || parcel->message.type != MESSAGE_BYE)
        callers->send(callers, parcel->route, &bye);
}

/* False if it names no session that stripes, or one that has enough. */
static bool join(struct callers *callers, const struct parcel *parcel)
{
    if (parcel->malformed || parcel->message.type != MESSAGE_JOIN ||
        parcel->route.size != SAFE_ROUTE_SIZE)
        return false;
    struct connection *connection = map_get(&callers->by_route, parcel->message.text);
    if (!connection || !connection->braid || !(connection->capabilities & CAPABILITY_STRIPE) ||
        connection->stripe_count == STRIPES_MAX - 1)
        return false;
    if (!connection->stripes)
        connection->stripes = memory_zeroed(STRIPES_MAX * sizeof *connection->stripes);
    memcpy(connection->stripes[connection->stripe_count++], parcel->route.data, SAFE_ROUTE_SIZE);
    map_put(&callers->by_route, route_of_stripe(connection, connection->stripe_count), connection);
    return true;
}

/* Any message may end the session, so its connection is looked up afresh for each. */
static void take_strand(struct callers *callers, struct connection *connection,
                        const struct parcel *parcel)
{
    if (!braid_take(connection->braid, &parcel->message))
        session_end(connection->session, RN_INVALID,
                    braid_objection(connection->braid, &parcel->message));
    for (struct message *next; (connection = map_get(&callers->by_route, parcel->route)) &&
                               (next = braid_next(connection->braid));
         braid_free_message(&next)) {
        callers->bytes_this_turn += next->batch ? next->batch->events.size : 0;
        session_receive(connection->session, next);
    }
}

void callers_take(struct callers *callers, const struct parcel *parcel)
{
    struct connection *connection = map_get(&callers->by_route, parcel->route);
    if (parcel->message.batch)
        callers->bytes_this_turn += parcel->message.batch->events.size;

    if (!parcel->malformed && parcel->message.type == MESSAGE_HELLO) {
        if (connection)
            session_end(connection->session, RN_UNREACHABLE, NULL);
        greet(callers, parcel);
    } else if (!connection) {
        if (!join(callers, parcel))
            turn_away(callers, parcel);
    } else if (parcel->malformed) {
        session_end(connection->session, RN_INVALID, "malformed frame");
    } else if (connection->braid) {
        take_strand(callers, connection, parcel);
    } else {
        session_receive(connection->session, &parcel->message);
    }
}

bool callers_have(const struct callers *callers, struct bytes route)
{
    return map_get(&callers->by_route, route) != NULL;
}

/* A stripe's end can overtake a BYE on the first connection. If it was none, the dialler closes
 * that too. */
void callers_lose(struct callers *callers, struct bytes route)
{
    struct connection *connection = map_get(&callers->by_route, route);
    if (connection && bytes_equal(route, route_of(connection)))
        session_end(connection->session, RN_UNREACHABLE, NULL);
}

void callers_probe(struct callers *callers, struct bytes route)
{
    struct connection *connection = map_get(&callers->by_route, route);
    if (connection && !connection_send(&connection->peer, &(struct message){.type = MESSAGE_PING}))
        callers_lose(callers, route);
}
