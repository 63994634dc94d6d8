#include "broker/routing/retained.h"

#include "base/log.h"
#include "broker/delivery/pressure.h"
#include "broker/state.h"
#include "channels/topic.h"

enum {
    RETAINED_MAX_MEMORY = 64 * MIB,
    VALUE_OVERHEAD = 96,
};

struct value {
    struct list_node by_age;
    struct event *event;
};

static size_t memory_for(const struct event *event)
{
    return event_copy_size(event) + VALUE_OVERHEAD;
}

static void forget(struct retained *retained, struct value *value)
{
    map_remove(&retained->by_topic, value->event->topic);
    list_remove(&retained->by_age, &value->by_age);
    retained->memory -= memory_for(value->event);
    free(value->event);
    free(value);
}

void retained_release(struct retained *retained)
{
    list_each (value, &retained->by_age, struct value, by_age)
        forget(retained, value);
    map_release(&retained->by_topic);
}

rn_status retained_check(const struct retained *retained, const struct event *event,
                         struct error *error)
{
    if (event->payload.size == 0 || retained->memory + memory_for(event) <= RETAINED_MAX_MEMORY)
        return RN_OK;
    const struct value *old = map_get(&retained->by_topic, event->topic);
    if (old && memory_for(event) <= memory_for(old->event))
        return RN_OK;
    return FAIL(error, RN_REFUSED,
                "retained values fill their limit of %zu MiB; clear some by retaining an empty "
                "payload on their topics",
                RETAINED_MAX_MEMORY / MIB);
}

void retained_set(struct retained *retained, const struct event *event)
{
    struct value *value = map_get(&retained->by_topic, event->topic);
    if (value)
        forget(retained, value);
    if (event->payload.size == 0)
        return;
    value = memory_zeroed(sizeof *value);
    value->event = event_copy(event);
    map_put(&retained->by_topic, value->event->topic, value);
    list_append(&retained->by_age, &value->by_age);
    retained->memory += memory_for(event);
}

bool retained_has(const struct retained *retained, struct bytes topic)
{
    return map_get(&retained->by_topic, topic) != NULL;
}

void retained_note(struct broker *broker, bool from_link)
{
    const struct unpacked *unpacked = &broker->router.unpacked;
    for (size_t i = 0; unpacked->any_retained && i < unpacked->count; i++) {
        /* A value from a link would go stale when the interest that drew it here ended. That of a
         * <record> does not end. */
        struct event event = unpacked->events[i];
        if (!(event.flags & EVENT_RETAIN) || (from_link && !unpacked->topics[i]->is_recorded))
            continue;

        /* Vetting refuses what it can foresee, but not what fills the last room in one batch. */
        struct error error;
        if (retained_check(&broker->retained, &event, &error) != RN_OK) {
            if (broker->retained.overflowed++ == 0)
                log_warning("%s", error.message);
            event.payload.size = 0;
        }
        retained_set(&broker->retained, &event);
    }
}

struct offer {
    struct subscription *subscription;
    uint64_t up_to_seq;
    size_t allowance;
    struct queue values;
    uint64_t left_out;
};

static void offer_value(struct offer *offer, const struct value *value)
{
    struct router *router = &offer->subscription->broker->router;
    if (!value || value->event->seq > offer->up_to_seq)
        return;
    if (queue_size(&offer->values) < offer->allowance)
        subscription_filter_into(offer->subscription, value->event, router->subject,
                                 &router->selected, &offer->values);
    else
        offer->left_out++;
}

void retained_offer(struct subscription *subscription, uint64_t up_to_seq)
{
    const struct retained *retained = &subscription->broker->retained;
    struct bytes pattern = subscription->interest->pattern;
    struct offer offer = {.subscription = subscription,
                          .up_to_seq = up_to_seq,
                          .allowance =
                              pressure_allowance(subscription_first_member(subscription)->session)};
    if (!pattern_has_wildcard(pattern)) {
        offer_value(&offer, map_get(&retained->by_topic, pattern));
    } else {
        list_each (value, &retained->by_age, struct value, by_age) {
            if (pattern_matches(pattern, value->event->topic))
                offer_value(&offer, value);
        }
    }
    if (offer.left_out)
        queue_append_gap(&offer.values, RN_GAP_AT_MOST, offer.left_out,
                         "the retained values do not fit the subscription's queue");

    /* After a notice of what a reconnection lost, but before what the archive makes good. */
    struct entry *last = entry_at(subscription->queue.entries.last);
    queue_insert(&subscription->queue, last && last->kind == ENTRY_HISTORY ? last : NULL,
                 &offer.values, SOURCE_RETAINED);
}
