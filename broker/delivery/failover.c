#include "broker/delivery/failover.h"

#include "broker/delivery/recall.h"
#include "broker/state.h"

/* Publishers' events overtake each other, so a failover reads from this long before the last event
 * that the subscriber got. Those that take longer are reported; see links/lag.h. */
#define MARGIN (30 * SECOND)

/* How much later than a client the network may notice that a broker has died. */
#define NOTICING_TIME (2 * SECOND)

static int64_t had_until(const struct resume *resume)
{
    return later(resume->latest - MARGIN, 0);
}

/* Losses */

void failover_note_loss(struct broker *broker, const struct unit *unit)
{
    struct losses *losses = &broker->history.losses;
    int64_t now = broker_exact_time(broker) + broker_epoch(broker);
    losses->before = losses->last;
    losses->last = (struct loss){now, unit ? unit->id : 0, unit ? unit->scope : 0};
}

/* Whether the network has lost nothing that matters but the broker which it left with assurance. */
static bool is_unharmed(const struct subscription *subscription)
{
    const struct losses *losses = &subscription->broker->history.losses;
    const struct failover *failover = subscription->failover;
    if (losses->last.at < failover->needs_since)
        return true;
    return losses->before.at < failover->needs_since && losses->last.unit &&
           losses->last.unit == failover->assured.broker &&
           losses->last.scope >= failover->assured.scope;
}

bool failover_makes_good(struct subscription *subscription, bool is_certain)
{
    const struct failover *failover = subscription->failover;
    if (is_certain)
        return recall_makes_good(subscription) || (failover && recall_is_choosing(subscription));
    if (!failover || subscription->broker->now.steady >= failover->assured_until ||
        !is_unharmed(subscription))
        return false;
    recall_makes_good(subscription);
    return true;
}

bool failover_missed_notice(const struct broker *broker, const struct resume *resume)
{
    return resume->began &&
           broker->history.losses.noticed_at >= later(resume->began, had_until(resume));
}

/* Archives */

bool failover_doubts(const struct subscription *subscription, int64_t sound_for,
                     struct outlook outlook)
{
    int64_t since =
        subscription->failover ? subscription->failover->needs_since : subscription->began;
    int64_t age = subscription->broker->now.wall - since; /* Below 0 if the time has gone back. */
    return !subscription->is_replay &&
           (outlook.is_out_of_step || sound_for < age || age < -CLOCK_LEEWAY);
}

/* A publisher that was offline sends events from before the subscription began. */
void failover_aim(struct subscription *subscription, struct outlook outlook,
                  struct archive_query *range)
{
    if (!subscription->failover)
        return;
    subscription->past.after_seq = outlook.seq_when_began;
    if (outlook.is_out_of_step)
        range->recorded_since = subscription->failover->first_recorded;
    else if (outlook.had_until < subscription->failover->standpoint.had_until)
        range->recorded_since =
            later(subscription->failover->first_recorded, outlook.had_until - CLOCK_LEEWAY);
}

/* Beginning */

bool failover_is_possible(struct broker *broker, const struct terms *terms)
{
    if (!terms->resume.began || terms->is_replay || terms->group.data ||
        terms->policy != POLICY_DEFAULT ||
        history_is_same_archive(&broker->recorder, &terms->resume))
        return false;
    if (recorder_covers(broker, terms->pattern))
        return true;
    return !(terms->name.data && recorder_touches(broker, terms->pattern)) &&
           network_has(broker, ITEM_RECORDED, terms->pattern);
}

/* From hexadecimal. A name of any other form is no archive's, and leaves zeros. */
static void read_id(struct bytes name, char id[ORIGIN_SIZE])
{
    for (size_t i = 0; name.size == 2 * ORIGIN_SIZE && i < ORIGIN_SIZE; i++)
        id[i] = (char)strtoul((char[]){name.data[2 * i], name.data[2 * i + 1], '\0'}, NULL, 16);
}

static void take_terms(struct subscription *subscription, const struct terms *terms)
{
    const struct resume *resume = &terms->resume;
    bool starts_by_time = terms->starts_in_past && !terms->from_seq && !terms->name.data;
    subscription->goes_by_seq = terms->goes_by_seq;
    subscription->past =
        (struct past){resume->began, starts_by_time ? terms->since : INT64_MAX, UINT64_MAX};

    struct failover *failover = subscription->failover = memory_resize(NULL, sizeof *failover);
    *failover = (struct failover){
        .standpoint = {.began = resume->began < NEVER - CLOCK_LEEWAY ? resume->began + CLOCK_LEEWAY
                                                                     : NEVER,
                       .left_seq = subscription->goes_by_seq ? resume->position : UINT64_MAX,
                       .had_until = had_until(resume)},
        .needs_since = later(resume->began, had_until(resume)),
        .first_recorded = starts_by_time ? 0 : resume->began - CLOCK_LEEWAY,
        .assured = terms->assured,
        .assured_until = subscription->broker->now.steady + NOTICING_TIME};
    read_id(resume->archive, failover->standpoint.left);
}

/* An archive that this one lost touch with before the subscription began is in no recent loss. */
static bool has_left_unreachable_peer(const struct subscription *subscription)
{
    const struct broker *broker = subscription->broker;
    const struct failover *failover = subscription->failover;
    const struct peer_archive *peer =
        peers_find(&broker->recorder.peers, MAP_KEY(failover->standpoint.left));
    return peer && !failover->assured.broker && broker->now.steady >= peer->heard_until;
}

static void read_own_archive(struct subscription *subscription, struct archive_query range)
{
    struct broker *broker = subscription->broker;
    struct outlook outlook = serving_outlook(broker, &subscription->failover->standpoint);
    if (failover_doubts(subscription, recorder_sound_for(broker), outlook))
        queue_append_gap(
            &subscription->queue, RN_GAP_UNKNOWN, 0,
            "this broker's archive may have missed events, or had them in another order");
    failover_aim(subscription, outlook, &range);
    history_queue_range(subscription, NULL, range, broker->recorder.last_seq);
}

rn_status failover_begin(struct subscription *subscription, struct terms *terms,
                         struct error *error)
{
    struct broker *broker = subscription->broker;
    take_terms(subscription, terms);
    struct archive_query range = {
        .pattern = subscription->interest->pattern,
        .to_seq = UINT64_MAX,
        .since = INT64_MIN,
        .until = INT64_MAX,
        .recorded_since = later(subscription->failover->first_recorded, had_until(&terms->resume))};
    if (!is_unharmed(subscription) || has_left_unreachable_peer(subscription))
        queue_append_gap(&subscription->queue, RN_GAP_UNKNOWN, 0,
                         "a broker that is out of reach may have had events that no other has");

    if (terms->name.data && recorder_covers(broker, terms->pattern)) {
        terms->starts_in_past = true;
        terms->from_seq = 0;
        rn_status status = cursor_attach(subscription, terms, error);
        if (status != RN_OK)
            return status;
        range.from_seq = terms->from_seq;
    } else if (network_has(broker, ITEM_RECORDED, terms->pattern)) {
        recall_start(subscription, range);
        return RN_OK;
    }
    terms->wants_retained = false;
    read_own_archive(subscription, range);
    return RN_OK;
}
