#include "broker/delivery/recall.h"

#include "broker/delivery/sources.h"
#include "broker/delivery/subscribing.h"
#include "broker/recording/serving.h"
#include "broker/state.h"

#include <inttypes.h>

#define SPACING (100 * MILLISECOND) /* Of surveys and of retries. */
#define PATIENCE (5 * SECOND)       /* Longer than a change of route takes. */
#define QUIET (1 * SECOND)          /* Without a straggler. */

struct recall {
    struct list_node in_broker;
    struct subscription *subscription;
    struct entry *place;
    struct archive_query range;
    uint64_t own_last_seq; /* Later events of this broker's archive come live. */
    bool is_referral;

    struct sources sources;
    bool has_chosen, is_whole, goes_by_seq, has_told_doubt;
    struct error trouble;

    struct ask *survey;
    struct sources found;
    bool is_surveyed, has_surveyed_again;
    char *silent;
    int64_t surveyed_at, failing_since;

    int64_t live_since; /* What is published from then on is sure to come live. */
    int64_t quiet_since;
};

static int64_t now_of(const struct recall *recall)
{
    return recall->subscription->broker->now.steady;
}

static bool is_due(struct recall *recall, int64_t time)
{
    int64_t *due = &recall->subscription->broker->history.recalls_due;
    if (time > now_of(recall) && time < *due)
        *due = time;
    return time <= now_of(recall);
}

static bool is_out_of_patience(const struct recall *recall, int64_t *failing_since)
{
    if (!*failing_since)
        *failing_since = now_of(recall);
    return now_of(recall) - *failing_since > PATIENCE;
}

void recall_start(struct subscription *subscription, struct archive_query range)
{
    struct broker *broker = subscription->broker;
    struct recall *recall = subscription->recall = memory_zeroed(sizeof *recall);
    recall->subscription = subscription;
    recall->range = range;
    recall->own_last_seq = broker->recorder.last_seq;
    recall->place = entry_of_recall();
    queue_put(&subscription->queue, NULL, recall->place);
    list_append(&broker->history.recalls, &recall->in_broker);
}

void recall_start_referral(struct subscription *subscription)
{
    recall_start(subscription, (struct archive_query){.pattern = subscription->interest->pattern});
    subscription->recall->is_referral = true;
}

void recall_cancel(struct subscription *subscription)
{
    struct recall *recall = subscription->recall;
    if (!recall)
        return;
    ask_cancel(&recall->survey);
    sources_release(&recall->sources);
    sources_release(&recall->found);
    queue_take(&subscription->queue, recall->place);
    entry_destroy(&recall->place);
    list_remove(&subscription->broker->history.recalls, &recall->in_broker);
    free(recall->silent);
    free(recall);
    subscription->recall = NULL;
}

bool recall_is_choosing(const struct subscription *subscription)
{
    return subscription->recall && !subscription->recall->has_chosen;
}

static void finish(struct recall *recall)
{
    struct subscription *subscription = recall->subscription;
    recall_cancel(subscription);
    subscribing_confirm(subscription);
}

static void put_gap(struct recall *recall, rn_gap gap, uint64_t missed, const char *reason)
{
    queue_put(&recall->subscription->queue, recall->place, entry_of_gap(gap, missed, reason));
    subscription_wake(recall->subscription);
}

/* A subscription still has its live events to give. */
static void give_up(struct recall *recall)
{
    struct subscription *subscription = recall->subscription;
    struct error trouble = recall->trouble;
    if (subscription->is_replay) {
        subscription_end(&subscription, RN_FAILED, trouble.message);
    } else {
        put_gap(recall, RN_GAP_UNKNOWN, 0, trouble.message);
        finish(recall);
    }
}

bool recall_makes_good(struct subscription *subscription)
{
    struct recall *recall = subscription->recall;
    if (!recall || !recall->is_whole)
        return false;
    queue_seal(&subscription->queue);
    list_each (entry, &subscription->queue.entries, struct entry, node) {
        if (entry->kind == ENTRY_EVENTS && entry->source == SOURCE_LIVE) {
            queue_take(&subscription->queue, entry);
            entry_destroy(&entry);
        }
    }
    recall->live_since = subscription->broker->now.wall + CLOCK_LEEWAY;
    recall->quiet_since = now_of(recall);
    return true;
}

/* Surveys */

static void take_archive(void *context, const struct answer *answer)
{
    struct recall *recall = context;
    const struct subscription *subscription = recall->subscription;
    struct remote_archive archive;
    if (!remote_read_archive(answer, &archive))
        return;
    struct archive_source *source = sources_add(&recall->found, answer->broker, &archive);
    source->hops = answer->hops;
    source->last_seq = archive.last_seq;
    source->covers = remote_archive_covers(&archive, recall->range.pattern);
    source->is_doubted = history_doubts(subscription, archive.sound_for);
}

static void end_survey(void *context, const char *silent)
{
    struct recall *recall = context;
    struct broker *broker = recall->subscription->broker;
    recall->survey = NULL;
    recall->is_surveyed = true;
    free(recall->silent);
    recall->silent = silent ? memory_string(silent, strlen(silent)) : NULL;
    if (!recorder_touches(broker, recall->range.pattern))
        return;
    struct buffer own = {0};
    serving_write_archive(broker, (struct bytes){0}, &own);
    take_archive(recall, &(struct answer){.broker = bytes_of(broker->network.full_name),
                                          .text = buffer_bytes(&own)});
    buffer_release(&own);
}

/* True when there is a new one, in `found`. */
static bool survey(struct recall *recall)
{
    static const struct ask_events events = {take_archive, end_survey};
    if (recall->is_surveyed) {
        recall->is_surveyed = false;
        return true;
    }
    if (recall->survey || (recall->surveyed_at && !is_due(recall, recall->surveyed_at + SPACING)))
        return false;
    sources_release(&recall->found);
    recall->surveyed_at = now_of(recall);
    recall->survey =
        remote_ask_archives(recall->subscription->broker, recall->range.pattern, &events, recall);
    return false;
}

/* Choosing */

static rn_status check_choice(const struct recall *recall, struct bytes absent, struct error *error)
{
    const struct sources *sources = &recall->sources;
    struct archive_query range = recall->range;
    if (sources->count == 0 && recall->silent)
        return FAIL(error, RN_FAILED, "cannot reach the archive at %.*s; try again later",
                    BYTES_ARGS(absent));
    if (sources->count == 0)
        return recorder_refuse_unrecorded(range.pattern, error);
    const struct archive_source *first = sources->items;
    if (recall->is_referral)
        return FAIL(error, RN_REFUSED,
                    "nothing records \"%.*s\" here, and a name or a group needs its own broker's "
                    "archive; connect to %s, which does",
                    BYTES_ARGS(range.pattern), first->name);
    if (sources->count > SOURCES_MAX)
        return FAIL(error, RN_REFUSED,
                    "\"%.*s\" is spread over %zu archives, and the limit is %d; narrow the pattern",
                    BYTES_ARGS(range.pattern), sources->count, SOURCES_MAX);
    if (sources->count > 1 && (range.from_seq || range.to_seq != UINT64_MAX))
        return FAIL(error, RN_REFUSED,
                    "a seq is a place in one archive, but \"%.*s\" is spread over those of %s and "
                    "%s; give a time, or narrow the pattern",
                    BYTES_ARGS(range.pattern), first->name, first[1].name);
    if (!recall->subscription->is_replay && range.from_seq > first->last_seq + 1)
        return FAIL(error, RN_REFUSED,
                    "seq %" PRIu64 " is in the future; the last at %s is %" PRIu64, range.from_seq,
                    first->name, first->last_seq);
    return RN_OK;
}

static void tell_doubt(struct recall *recall, const struct archive_source *source)
{
    if (!source->is_doubted || recall->has_told_doubt)
        return;
    struct error reason;
    error_set(&reason, "the archive at %s may have missed events", source->name);
    put_gap(recall, RN_GAP_UNKNOWN, 0, reason.message);
    recall->has_told_doubt = true;
}

static void leave_to_own_archive(struct recall *recall)
{
    struct subscription *subscription = recall->subscription;
    history_queue_range(subscription, recall->place, recall->range, recall->own_last_seq);
    finish(recall);
}

static void start_reading(struct recall *recall)
{
    struct subscription *subscription = recall->subscription;
    for (size_t i = 0; i < recall->sources.count; i++) {
        struct archive_source *source = &recall->sources.items[i];
        source->recall = recall;
        source->range = recall->range;
        if (source->range.to_seq > source->last_seq)
            source->range.to_seq = source->last_seq;
    }
    recall->has_chosen = subscription->is_recalled = true;
    recall->failing_since = 0;
    recall->goes_by_seq = subscription->goes_by_seq;
    subscription->goes_by_seq = false; /* Live events overlap the recalled, whatever their seq. */
    recall->live_since = subscription->broker->now.wall;
    recall->quiet_since = now_of(recall);
    subscribing_confirm(subscription);
}

static void adopt_choice(struct recall *recall)
{
    struct subscription *subscription = recall->subscription;
    struct bytes absent = bytes_of(recall->silent);
    if (!absent.size)
        absent = network_find_lost(subscription->broker, ITEM_RECORDED, recall->range.pattern);
    struct error error;
    rn_status status = check_choice(recall, absent, &error);
    if (status != RN_OK) {
        subscription_end(&subscription, status, error.message);
        return;
    }
    if (absent.size && !recall->is_whole) {
        error_set(&error, "the archive at %.*s could not be asked", BYTES_ARGS(absent));
        put_gap(recall, RN_GAP_UNKNOWN, 0, error.message);
    }
    tell_doubt(recall, recall->sources.items);
    if (recall->sources.count == 1 && recall->sources.items[0].hops == 0)
        leave_to_own_archive(recall);
    else
        start_reading(recall);
}

/* This and goes_on_reading() return true if there is more to do at once. Otherwise the recall may
 * be gone. */
static bool goes_on_choosing(struct recall *recall)
{
    struct subscription *subscription = recall->subscription;
    if (subscription->interest->unconfirmed)
        return false;

    /* The wait makes `live_since` true by the publishers' clocks as well. */
    if (!recall->quiet_since)
        recall->quiet_since = now_of(recall);
    if ((!subscription->is_replay && !is_due(recall, recall->quiet_since + CLOCK_LEEWAY)) ||
        !survey(recall))
        return false;

    sources_choose(&recall->found, recall->range.pattern);
    bool is_whole = recall->found.count && recall->found.items[0].covers;
    if (!is_whole && recall->silent && !is_out_of_patience(recall, &recall->failing_since))
        return true;
    recall->is_whole = is_whole;
    recall->sources = recall->found;
    recall->found = (struct sources){0};
    if (subscription->has_failed_over && !is_whole) {
        subscription->goes_by_seq = false;
        error_set(&recall->trouble, "the connection was lost");
        give_up(recall);
    } else {
        subscription->wants_retained = false;
        adopt_choice(recall);
    }
    return false;
}

/* Reading */

static void take_page(void *context, const struct answer *answer)
{
    struct archive_source *source = context;
    struct recall *recall = source->recall;
    struct remote_page page;
    source->has_answered = true;
    if (remote_read_page(answer, &source->range, &page, &recall->trouble) != RN_OK)
        return;
    source->retry_at = source->failing_since = 0;
    source_set_page(source, page.batch);
    if (page.missed) {
        struct error reason;
        error_set(&reason, "%.*s at %s", BYTES_ARGS(page.gap_reason), source->name);
        put_gap(recall, RN_GAP_AT_MOST, page.missed, reason.message);
    }
}

static void note_lost(struct recall *recall, const struct archive_source *source)
{
    error_set(&recall->trouble, "lost the archive at %s before all was read", source->name);
}

static void end_page(void *context, const char *silent)
{
    (void)silent;
    struct archive_source *source = context;
    source->ask = NULL;
    if (!source->has_answered)
        note_lost(source->recall, source);
}

/* False if the source is given up. */
static bool ask_for_page(struct recall *recall, struct archive_source *source)
{
    static const struct ask_events events = {take_page, end_page};
    struct subscription *subscription = recall->subscription;
    if (source->ask || !source_needs_page(source))
        return true;
    if (source->retry_at && is_out_of_patience(recall, &source->failing_since))
        return false;
    if (!is_due(recall, source->retry_at))
        return true;
    struct remote_query query = {.archive = {source->id, ORIGIN_SIZE},
                                 .range = source->range,
                                 .where = bytes_of(subscription->where_text),
                                 .rules = buffer_bytes(&source->rules)};
    source->has_answered = false;
    source->retry_at = now_of(recall) + SPACING;
    source->ask =
        remote_ask_page(subscription->broker, bytes_of(source->name), &query, &events, source);
    return true;
}

/* Unless the archive has the whole pattern, later events are left to the live stream: the client
 * would take the unrecorded ones before them for duplicates. */
static void take_event(struct recall *recall, struct event event, struct queue *page)
{
    struct subscription *subscription = recall->subscription;
    struct router *router = &subscription->broker->router;
    if (recall->has_surveyed_again && event.published < recall->live_since)
        recall->quiet_since = now_of(recall);
    else if (recall->has_surveyed_again && !recall->is_whole)
        return;
    if (!history_wants(subscription, &event))
        return;
    if (!subscription->is_replay || recall->sources.count > 1)
        event.seq = 0;
    subscription->limit--;
    if (subscription->selection) {
        subject_set(router->subject, &event);
        subscription_select_into(subscription, &event, router->subject, &router->selected, page);
    } else {
        queue_append(page, &event);
    }
}

static void merge_pages(struct recall *recall)
{
    struct subscription *subscription = recall->subscription;
    size_t ahead = 0;
    list_each (entry, &subscription->queue.entries, struct entry, node) {
        if (entry == recall->place)
            break;
        ahead += entry->kind == ENTRY_EVENTS ? entry->batch->events.size : 0;
    }
    struct queue page = {0};
    for (struct archive_source *source;
         subscription->limit && ahead + queue_size(&page) < HISTORY_READ_AHEAD &&
         (source = sources_next(&recall->sources));
         source_advance(source))
        take_event(recall, source->reader.event, &page);
    if (!queue_is_empty(&page))
        subscription_wake(subscription);
    queue_insert(&subscription->queue, recall->place, &page,
                 recall->goes_by_seq ? SOURCE_RECALLED : SOURCE_ARCHIVE);
    queue_release(&page);
}

/* Moves the ranges on to what the survey found. False if an archive is given up. */
static bool extend_ranges(struct recall *recall)
{
    for (size_t i = 0; i < recall->sources.count; i++) {
        struct archive_source *source = &recall->sources.items[i];
        const struct archive_source *found =
            sources_find(&recall->found, (struct bytes){source->id, ORIGIN_SIZE});
        if (!found) {
            note_lost(recall, source);
            recall->quiet_since = now_of(recall);
            return !is_out_of_patience(recall, &recall->failing_since);
        }
        tell_doubt(recall, found);
        source->range.to_seq = found->last_seq;
        source->range.since = INT64_MIN; /* It was only where to start. */
        recall->has_surveyed_again = true;
    }
    recall->failing_since = 0;
    return true;
}

static bool goes_on_reading(struct recall *recall)
{
    merge_pages(recall);
    bool is_read = sources_are_read(&recall->sources), is_sound = true;
    bool is_settled = !recall->survey && !recall->is_surveyed &&
                      recall->surveyed_at - recall->quiet_since >= QUIET;
    if (!recall->subscription->limit ||
        (is_read && (recall->subscription->is_replay || is_settled))) {
        finish(recall);
        return false;
    }
    for (size_t i = 0; i < recall->sources.count; i++)
        is_sound &= ask_for_page(recall, &recall->sources.items[i]);
    if (is_sound && !(is_read && survey(recall)))
        return false;
    if (is_sound && extend_ranges(recall))
        return true;
    give_up(recall);
    return false;
}

int64_t recalls_run(struct broker *broker)
{
    broker->history.recalls_due = NEVER;
    list_each (recall, &broker->history.recalls, struct recall, in_broker) {
        while (recall->has_chosen ? goes_on_reading(recall) : goes_on_choosing(recall))
            continue;
    }
    return broker->history.recalls_due;
}
