/* The last retained event of each topic, which a new subscription gets first. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "channels/event.h"

struct broker;
struct subscription;

/* A zeroed one is empty. */
struct retained {
    struct map by_topic;
    struct list by_age; /* So that each origin's values are given in that origin's order. */
    size_t memory;
    uint64_t overflowed; /* Events that were delivered, but for which there was no room here. */
};

void retained_release(struct retained *retained);

/* Fails with RN_REFUSED if there is no room for the event. */
rn_status retained_check(const struct retained *retained, const struct event *event,
                         struct error *error);

/* An empty payload clears the topic's value. */
void retained_set(struct retained *retained, const struct event *event);
bool retained_has(const struct retained *retained, struct bytes topic);

/* Keeps those of the router's unpacked events that ask for it. */
void retained_note(struct broker *broker, bool from_link);

/* Queues the values that the subscription wants, but for recorded ones after that seq. */
void retained_offer(struct subscription *subscription, uint64_t up_to_seq);
