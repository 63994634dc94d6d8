/* The sessions of a ROUTER's peers, each under its routing id. Every ROUTER has its own, so that no
 * peer of one can name a session of another. */
#pragma once

#include "base/map.h"
#include "connectors/listener/doorman.h"
#include "connectors/wire/frames.h"

enum {
    BYTES_PER_TURN = 1 * MIB,

    /* Credit bounds deliveries. This bounds the replies to a peer that asks and never reads. */
    UNREAD_MESSAGES_MAX = 256 * 1024,
};

/* The first member of its ROUTER, which fills in the first three. */
struct callers {
    struct broker *broker;
    struct doorman *doorman; /* Once an endpoint encrypts. */

    /* Returns 0, EAGAIN if the peer has too much unread, or another errno if it has gone. */
    int (*send)(struct callers *callers, struct bytes route, const struct message *message);

    struct map by_route; /* A session is also under its stripes' routes. */
    size_t bytes_this_turn;
};

void callers_take(struct callers *callers, const struct parcel *parcel);

bool callers_have(const struct callers *callers, struct bytes route);

/* Ends the session on that route, if there is one: at once, or if it cannot be sent a ping. */
void callers_lose(struct callers *callers, struct bytes route);
void callers_probe(struct callers *callers, struct bytes route);
