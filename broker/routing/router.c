#include "broker/routing/router.h"

#include "broker/delivery/fragments.h"
#include "broker/delivery/pressure.h"
#include "broker/delivery/subscription.h"
#include "broker/links/confinement.h"
#include "broker/links/link.h"
#include "broker/links/trust.h"
#include "broker/state.h"

enum {
    SLICES = 12
};

void router_init(struct router *router)
{
    router->generation = 1;
    router->subject = subject_new();
}

void router_release(struct router *router)
{
    topics_release(&router->topics);
    origins_release(&router->origins);
    subject_destroy(&router->subject);
    buffer_release(&router->selected);
    pool_release(&router->stamps);
    buffer_release(&router->reach.open_groups);
    free(router->unpacked.events);
    free(router->unpacked.topics);
}

static void look_for_marks(struct router *router)
{
    struct unpacked *unpacked = &router->unpacked;
    const char *seen = NULL;
    for (size_t i = 0; i < unpacked->count && !unpacked->marked; i++) {
        struct bytes attributes = unpacked->events[i].attributes;
        if (attributes.data != seen && marks_exist(attributes))
            unpacked->marked = &unpacked->events[i];
        seen = attributes.size ? attributes.data : NULL;
    }
    router->has_seen_marks |= unpacked->marked != NULL;
}

bool router_unpack(struct broker *broker, struct batch *batch)
{
    struct unpacked *unpacked = &broker->router.unpacked;
    if (!unpacked->events) { /* They are most of the size of a broker that has had no event. */
        unpacked->events = memory_zeroed(BATCH_MAX_EVENTS * sizeof(struct event));
        unpacked->topics = memory_zeroed(BATCH_MAX_EVENTS * sizeof(struct topic *));
    }
    topics_trim(&broker->router.topics);
    unpacked->any_recorded = unpacked->any_for_group = unpacked->any_confined = false;
    unpacked->is_unstored = false;
    unpacked->marked = NULL;

    uint32_t flags = 0, count;
    bool is_sound = batch_unpack(batch, unpacked->events, &count);
    struct bytes name = {0};
    struct topic *topic = NULL;
    size_t attributes = 0;
    const struct event *guarded = NULL;
    for (uint32_t i = 0; i < count; i++) {
        const struct event *event = &unpacked->events[i];
        if (event->topic.data != name.data) {
            name = event->topic;
            topic = topics_find(broker, name);
            unpacked->any_recorded |= topic && topic->is_recorded;
            unpacked->any_for_group |= topic && topic->has_group;
            unpacked->any_confined |= topic && topic->is_confined;
            if (topic && name.data[0] == '$' && trust_guards(name))
                guarded = event;
        }
        flags |= event->flags;
        attributes |= event->attributes.size;
        unpacked->topics[i] = topic;
    }
    unpacked->any_retained = flags & EVENT_RETAIN;
    broker->router.has_seen_fragments |= flags & (EVENT_FRAGMENT | EVENT_COMPRESSED);
    unpacked->count = batch->count = count;
    batch->is_frameless = !(flags & EVENT_FRAME);
    unpacked->whole = batch;
    if (attributes)
        look_for_marks(&broker->router);
    if (!unpacked->marked)
        unpacked->marked = guarded;
    return is_sound && count > 0 && batch->events.size <= BATCH_MAX_SIZE;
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
        positions_append(&positions, seqs[i] == SEQ_DUPLICATE ? 0 : seqs[i]);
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
            if (reach_includes(&router->reach, interest) && test(interest, run.topic, context) &&
                wants_any(router, interest, run))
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

/* Several units' interests can put an event in one link's queue, and each adds its address. */
static void take_cleared(struct broker *broker, struct interest *interest, size_t start, size_t end)
{
    struct router *router = &broker->router;
    struct subscription *outlet =
        interest->unit ? forwarding_address(broker, interest, end - start) : interest->subscription;
    interest->served = router->dispatches;
    bool is_way_back =
        outlet && !interest->unit && outlet->link && outlet->link == router->reach.from;
    if (!outlet || is_way_back || outlet->picks.end > start)
        return;
    if (outlet->selection)
        pick_selected(router, outlet, start);
    else
        pick(router, outlet, start, end);
}

/* For something that is to be queued in an event's place. */
static void pick_other(struct router *router, struct subscription *subscription, size_t index)
{
    touch(router, subscription);
    if (subscription->picks.are_prefix)
        copy_events(router, subscription, 0, subscription->picks.end);
    subscription->picks.are_prefix = false;
    subscription->picks.end = index + 1;
}

static void withhold(struct broker *broker, struct interest *interest, struct link *link,
                     size_t index, enum clearance clearance)
{
    struct event event = broker->router.unpacked.events[index];
    struct buffer storage = {0};
    if (!confinement_refuse_reply(&event, &storage)) {
        if (clearance == BARRED)
            confinement_note_withheld(link, interest, event.topic);
    } else if ((!interest->unit || forwarding_address(broker, interest, 1)) &&
               link->subscription->picks.end <= index) {
        pick_other(&broker->router, link->subscription, index);
        queue_append(&link->subscription->queue, &event);
    }
    buffer_release(&storage);
}

/* What another archive has stored is backfilled with a seq, and would then come a second time. */
static bool awaits_backfill(struct broker *broker, const struct interest *interest, size_t index)
{
    const struct unpacked *unpacked = &broker->router.unpacked;
    const struct event *event = &unpacked->events[index];
    return interest->subscription && interest->subscription->goes_by_seq &&
           !subscription_is_group(interest->subscription) && unpacked->topics[index]->is_recorded &&
           (event->flags & EVENT_DURABLE || network_has(broker, ITEM_RECORDED, event->topic));
}

static void take(struct broker *broker, struct interest *interest, size_t start, size_t end)
{
    struct router *router = &broker->router;
    if (router->unpacked.is_unstored && awaits_backfill(broker, interest, start)) {
        pick_other(router, interest->subscription, end - 1);
        queue_append_gap(&interest->subscription->queue, RN_GAP_AT_MOST, end - start,
                         "the archive could not store them; what another has will come later");
        return;
    }
    const struct subscription *outlet =
        router->unpacked.marked ? forwarding_outlet(interest) : NULL;
    if (!outlet || !outlet->link) {
        take_cleared(broker, interest, start, end);
        return;
    }
    for (size_t i = start; i < end; i++) {
        enum clearance clearance = confinement_at_link(outlet->link, &router->unpacked.events[i]);
        if (clearance == CLEARED)
            take_cleared(broker, interest, i, i + 1);
        else if (interest->unit || outlet->link != router->reach.from)
            withhold(broker, interest, outlet->link, i, clearance);
    }
}

/* For an event on which the condition was cut off. One for another broker goes there, where it is
 * cut off again and the owner is known. */
static void take_undecided(struct broker *broker, struct interest *interest, size_t index)
{
    struct subscription *owner = interest->subscription;
    if (interest->unit || owner->link) {
        take(broker, interest, index, index + 1);
        return;
    }
    interest->served = broker->router.dispatches;
    pick_other(&broker->router, owner, index);
    fragments_note_unjudged(&owner->queue, &broker->router.unpacked.events[index], RN_GAP_AT_MOST,
                            WHERE_WAS_CUT_OFF);
}

static bool is_already_on_its_way(const struct router *router, const struct interest *interest,
                                  size_t index)
{
    const struct unit *unit = interest->unit;
    return unit && !interest->group && unit->picked == router->dispatches &&
           unit->via->subscription->picks.end > index;
}

/* Whether a notice comes must not depend on a condition, or that could probe what is withheld. */
static bool is_barred(const struct router *router, const struct interest *interest, size_t index)
{
    return router->unpacked.marked && forwarding_bars(interest, &router->unpacked.events[index]);
}

static void dispatch_run(struct broker *broker, struct run run)
{
    struct router *router = &broker->router;
    const struct topic *topic = run.topic;
    for (size_t match = 0; match < topic->plain_count; match++) {
        if (reach_includes(&router->reach, topic->matches[match]))
            take(broker, topic->matches[match], run.start, run.end);
    }

    /* Event by event, so that each payload is scanned once for all the conditions. */
    for (size_t i = run.start; topic->plain_count < topic->match_count && i < run.end; i++) {
        subject_set(router->subject, &router->unpacked.events[i]);
        struct candidates found = {.count = topic->match_count - topic->plain_count};
        if (topic->index && !event_is_fragment(&router->unpacked.events[i]))
            found = condition_index_find(topic->index, router->subject);
        for (size_t k = 0; k < found.count; k++) {
            struct interest *interest =
                topic->matches[topic->plain_count + (found.places ? found.places[k] : k)];
            if (!reach_includes(&router->reach, interest) ||
                is_already_on_its_way(router, interest, i))
                continue;
            if (!interest->where || is_barred(router, interest, i) ||
                expression_test(interest->where, router->subject))
                take(broker, interest, i, i + 1);
            else if (subject_was_cut_off(router->subject))
                take_undecided(broker, interest, i);
        }
    }
}

void router_count(struct broker *broker)
{
    const struct unpacked *unpacked = &broker->router.unpacked;
    if (unpacked->count && !voice_owns(unpacked->events[0].topic))
        broker->counters.published += unpacked->count;
    for (struct run run = {0}; next_run(unpacked, &run);)
        topic_count(run.topic, unpacked->events + run.start, run.end - run.start,
                    broker->now.steady);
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

static void dispatch_unpacked(struct broker *broker)
{
    struct router *router = &broker->router;
    router->dispatches++;
    forwarding_choose_members(broker);
    for (struct run run = {0}; next_run(&router->unpacked, &run);)
        dispatch_run(broker, run);

    assurances_note_dispatch(broker);
    bool shared = router->touched.count > 1;
    while (router->touched.count) {
        struct subscription *subscription =
            LIST_POP(&router->touched, struct subscription, picks.touched);
        finish_picks(router, subscription);
        if (subscription->link)
            forwarding_seal(subscription->link);
        pressure_after_dispatch(subscription, shared, !router->reach.from);
        subscription_wake(subscription);
    }
}

/* A group's broker is chosen once for all that is dispatched together, so a publisher's batch goes
 * in slices when there is a choice. */
void router_dispatch(struct broker *broker)
{
    struct unpacked *unpacked = &broker->router.unpacked;
    if (!unpacked->any_for_group || !broker->router.reach.chooses_for_all) {
        dispatch_unpacked(broker);
        return;
    }
    const struct unpacked all = *unpacked;
    size_t size = (all.count + SLICES - 1) / SLICES;
    for (size_t start = 0; start < all.count; start += size) {
        *unpacked = (struct unpacked){.events = all.events + start,
                                      .topics = all.topics + start,
                                      .marked = all.marked,
                                      .is_unstored = all.is_unstored,
                                      .count = all.count - start < size ? all.count - start : size};
        dispatch_unpacked(broker);
    }
    *unpacked = all;
}
