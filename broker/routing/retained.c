#include "broker/routing/retained.h"

#include "broker/delivery/subscription.h"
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
        if (unpacked->events[i].flags & EVENT_RETAIN &&
            (!from_link || unpacked->topics[i]->is_recorded))
            retained_set(&broker->retained, &unpacked->events[i]);
    }
}

void retained_offer(struct broker *broker, struct subscription *subscription)
{
    struct router *router = &broker->router;
    struct bytes pattern = subscription->interest->pattern;
    struct queue values = {0};
    if (!pattern_has_wildcard(pattern)) {
        const struct value *value = map_get(&broker->retained.by_topic, pattern);
        if (value)
            subscription_filter_into(subscription, value->event, router->subject, &router->selected,
                                     &values);
    } else {
        list_each (value, &broker->retained.by_age, struct value, by_age) {
            if (pattern_matches(pattern, value->event->topic))
                subscription_filter_into(subscription, value->event, router->subject,
                                         &router->selected, &values);
        }
    }
    queue_insert(&subscription->queue, NULL, &values, SOURCE_RETAINED);
}
