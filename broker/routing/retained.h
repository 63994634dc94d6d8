/* The last retained event of each topic, which a new subscription gets first. */
#pragma once

#include "base/list.h"
#include "base/map.h"
#include "broker/network/summary.h"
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
const struct event *retained_get(const struct retained *retained, struct bytes topic);

typedef void retained_visitor(void *context, const struct event *value);
void retained_each(const struct retained *retained, struct bytes pattern, retained_visitor *visit,
                   void *context);
void retained_summarise(const struct retained *retained, struct summary *summary);

/* Sets one of the broker's own values, and tells the network that it has it. */
void retained_keep(struct broker *broker, const struct event *event);

/* Keeps those of the router's unpacked events that ask for it. */
void retained_note(struct broker *broker, bool from_link);

/* Puts the values that the subscription wants at the front of its queue: the broker's own, and any
 * from elsewhere, of which `left_out` more could not be fetched. */
void retained_offer(struct subscription *subscription, const struct retained *distant,
                    uint64_t left_out);
