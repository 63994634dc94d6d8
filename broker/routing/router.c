#include "broker/routing/router.h"

#include "broker/delivery/pressure.h"
#include "broker/delivery/subscription.h"
#include "broker/state.h"

void router_init(struct router *router)
{
    router->generation = 1;
    router->subject = subject_new();
    router->unpacked.events = memory_zeroed(BATCH_MAX_EVENTS * sizeof(struct event));
    router->unpacked.topics = memory_zeroed(BATCH_MAX_EVENTS * sizeof(struct topic *));
}

void router_release(struct router *router)
{
    topics_release(&router->topics);
    origins_release(&router->origins);
    subject_destroy(&router->subject);
    buffer_release(&router->selected);
    free(router->unpacked.events);
    free(router->unpacked.topics);
}

bool router_unpack(struct broker *broker, struct batch *batch)
{
    struct unpacked *unpacked = &broker->router.unpacked;
    topics_trim(&broker->router.topics);
    unpacked->any_recorded = false;

    struct batch_reader reader = batch_read(batch);
    struct bytes name = {0};
    struct topic *topic = NULL;
    uint32_t flags = 0, count = 0;
    for (; count < BATCH_MAX_EVENTS && batch_next(&reader); count++) {
        if (reader.event.topic.data != name.data) {
            name = reader.event.topic;
            topic = topics_find(broker, name);
            unpacked->any_recorded |= topic && topic->is_recorded;
        }
        flags |= reader.event.flags;
        unpacked->events[count] = reader.event;
        unpacked->topics[count] = topic;
    }
    unpacked->any_retained = flags & EVENT_RETAIN;
    unpacked->count = batch->count = count;
    unpacked->whole = batch;
    return count > 0 && !reader.events.failed && reader.events.rest.size == 0 &&
           batch->events.size <= BATCH_MAX_SIZE;
}

size_t unpacked_truncate(struct unpacked *unpacked, size_t kept)
{
    size_t removed = unpacked->count - kept;
    unpacked->count = kept;
    if (removed)
        unpacked->whole = NULL;
    return removed;
}

struct batch *router_repack(struct router *router)
{
    struct batch_writer writer = {0};
    for (size_t i = 0; i < router->unpacked.count; i++)
        batch_append(&writer, &router->unpacked.events[i]);
    return batch_finish(&writer);
}

void router_set_seqs(struct router *router, const uint64_t *seqs)
{
    struct unpacked *unpacked = &router->unpacked;
    struct positions_writer positions = {0};
    for (size_t i = 0; i < unpacked->count; i++) {
        unpacked->events[i].seq = seqs[i];
        positions_append(&positions, seqs[i]);
    }
    unpacked->whole->positions = positions_finish(&positions);
}

/* Consecutive events on one topic, which have the same interests to consider. */
struct run {
    struct topic *topic;
    size_t start, end;
};

static bool next_run(const struct unpacked *unpacked, struct run *run)
{
    run->start = run->end;
    if (run->start == unpacked->count)
        return false;
    run->topic = unpacked->topics[run->start];
    while (run->end < unpacked->count && unpacked->topics[run->end] == run->topic)
        run->end++;
    return true;
}

static bool wants_any(struct router *router, const struct interest *interest, struct run run)
{
    for (size_t i = run.start; interest->where && i < run.end; i++) {
        subject_set(router->subject, &router->unpacked.events[i]);
        if (expression_test(interest->where, router->subject))
            return true;
    }
    return !interest->where;
}

struct interest *router_find(struct router *router, interest_test *test, const void *context)
{
    for (struct run run = {0}; next_run(&router->unpacked, &run);) {
        for (size_t i = 0; run.topic && i < run.topic->match_count; i++) {
            struct interest *interest = run.topic->matches[i];
            if (test(interest, run.topic, context) && wants_any(router, interest, run))
                return interest;
        }
    }
    return NULL;
}

/* A subscription's picks are not copied while they are a prefix of the batch: if they turn out to
 * be all of it, the subscription shares the batch instead. */

static void copy_events(struct router *router, struct subscription *subscription, size_t start,
                        size_t end)
{
    for (size_t i = start; i < end; i++)
        queue_append(&subscription->queue, &router->unpacked.events[i]);
}

static void touch(struct router *router, struct subscription *subscription)
{
    struct picks *picks = &subscription->picks;
    if (picks->end == 0) {
        list_append(&router->touched, &picks->touched);
        picks->are_prefix = true;
    }
}

static void pick(struct router *router, struct subscription *subscription, size_t start, size_t end)
{
    struct picks *picks = &subscription->picks;
    touch(router, subscription);
    if (picks->are_prefix && picks->end != start) {
        copy_events(router, subscription, 0, picks->end);
        picks->are_prefix = false;
    }
    if (!picks->are_prefix)
        copy_events(router, subscription, start, end);
    picks->end = end;
}

static void pick_selected(struct router *router, struct subscription *subscription, size_t index)
{
    touch(router, subscription);
    subscription->picks.are_prefix = false;
    subscription->picks.end = index + 1;
    subscription_select_into(subscription, &router->unpacked.events[index], router->subject,
                             &router->selected, &subscription->queue);
}

/* A link's interests may overlap, so an event can be offered to a subscription twice. */
static bool may_pick(const struct subscription *subscription, size_t index, const struct link *from)
{
    return subscription->picks.end <= index && (!from || subscription->link != from);
}

static void dispatch_run(struct router *router, struct run run, const struct link *from)
{
    const struct topic *topic = run.topic;
    for (size_t match = 0; match < topic->plain_count; match++) {
        struct subscription *subscription = topic->matches[match]->subscription;
        if (may_pick(subscription, run.start, from))
            pick(router, subscription, run.start, run.end);
    }

    /* Event by event, so that each payload is scanned once for all the conditions. */
    for (size_t i = run.start; topic->plain_count < topic->match_count && i < run.end; i++) {
        subject_set(router->subject, &router->unpacked.events[i]);
        for (size_t match = topic->plain_count; match < topic->match_count; match++) {
            const struct interest *interest = topic->matches[match];
            if (!may_pick(interest->subscription, i, from) ||
                (interest->where && !expression_test(interest->where, router->subject)))
                continue;
            if (interest->subscription->selection)
                pick_selected(router, interest->subscription, i);
            else
                pick(router, interest->subscription, i, i + 1);
        }
    }
}

static void count_run(const struct unpacked *unpacked, struct run run)
{
    run.topic->events += run.end - run.start;
    run.topic->last_published = unpacked->events[run.end - 1].published;
    for (size_t i = run.start; i < run.end; i++)
        run.topic->bytes += unpacked->events[i].payload.size;
}

static void finish_picks(struct router *router, struct subscription *subscription)
{
    struct picks *picks = &subscription->picks;
    struct batch *whole = router->unpacked.whole;
    if (picks->are_prefix && whole && picks->end == whole->count && queue_would_share(whole))
        queue_share(&subscription->queue, whole);
    else if (picks->are_prefix)
        copy_events(router, subscription, 0, picks->end);
    picks->end = 0;
}

void router_dispatch(struct broker *broker, const struct link *from)
{
    struct router *router = &broker->router;
    broker->counters.published += router->unpacked.count;
    for (struct run run = {0}; next_run(&router->unpacked, &run);) {
        count_run(&router->unpacked, run);
        dispatch_run(router, run, from);
    }

    bool shared = router->touched.count > 1;
    while (router->touched.count) {
        struct subscription *subscription =
            LIST_POP(&router->touched, struct subscription, picks.touched);
        finish_picks(router, subscription);
        pressure_after_dispatch(subscription, shared, !from);
        subscription_wake(subscription);
    }
}
