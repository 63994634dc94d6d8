/* The broker's own events, under $SYS/. They enter through a session like anybody's. */
#pragma once

#include "connectors/session.h"

/* A zeroed one is ready. */
struct voice {
    struct peer peer;
    struct session *session;
    uint64_t counter;
    struct batch_writer said;
};

/* Whether only brokers publish there. Such events are left out of the counters. A voice's batch
 * holds no others, and no wildcard matches both kinds, so a batch's first event tells for all. */
static inline bool voice_owns(struct bytes topic)
{
    return bytes_start_with(topic, "$SYS/");
}

/* Gives the event its identity and publish time. It is published in this turn. */
void voice_say(struct broker *broker, struct event event);

void voice_flush(struct broker *broker);
