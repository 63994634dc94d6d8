#include "broker/delivery/history.h"

#include "broker/state.h"

enum {
    PAGE_SIZE = 512 * KIB,
    READS_PER_PAGE = 8, /* So that a replay which finds little still takes turns with others. */
    READ_AHEAD = 1 * MIB,
};

void history_release(struct history *history)
{
    for (size_t i = 0; i < COUNT_OF(history->readings); i++) {
        archive_reader_close(&history->readings[i].reader);
        subject_destroy(&history->readings[i].subject);
        buffer_release(&history->readings[i].scratch);
    }
}

static void queue_range(struct subscription *subscription, struct archive_query range)
{
    uint64_t last_seq = subscription->broker->recorder.last_seq;
    if (range.to_seq > last_seq)
        range.to_seq = last_seq;
    subscription->start_position = range.from_seq ? range.from_seq - 1 : 0;
    if (subscription->start_position < range.to_seq && subscription->limit > 0)
        queue_put(&subscription->queue, NULL, entry_of_history(range));
    if (subscription->is_replay)
        queue_append_end(&subscription->queue);
}

static void queue_unknown_gap(struct subscription *subscription, const char *reason)
{
    queue_append_gap(&subscription->queue, RN_GAP_UNKNOWN, 0, reason);
}

/* For a subscriber that was away since `position`. */
static void admit_what_is_missing(struct subscription *subscription, uint64_t position)
{
    const struct broker *broker = subscription->broker;
    if (!recorder_covers(broker, subscription->interest->pattern))
        queue_unknown_gap(subscription, "not all of the pattern is recorded");
    else if (broker->recorder.unrecorded && position <= broker->recorder.unrecorded_after)
        queue_unknown_gap(subscription, "the archive could not store some events");
    else if (!subscription->goes_by_seq && position < broker->recorder.backfilled_seq &&
             subscription->is_resumed)
        queue_unknown_gap(subscription, "events came late from another archive");
}

static bool is_same_archive(const struct recorder *recorder, const struct resume *resume)
{
    return recorder->archive && resume->position <= recorder->last_seq &&
           bytes_equal(resume->archive, recorder_archive_name(recorder));
}

static void resume_from(struct subscription *subscription, const struct terms *terms,
                        struct archive_query range)
{
    const struct resume *resume = &terms->resume;
    if (resume->position >= range.from_seq && (resume->position || !terms->starts_in_past))
        range.from_seq = resume->position + 1;
    if (!terms->is_replay) {
        range.since = resume->received ? INT64_MIN : range.since; /* It was only where to start. */
        admit_what_is_missing(subscription, resume->position);
    }
    subscription->limit -= resume->received < terms->limit ? resume->received : terms->limit;
    subscription->delivered = resume->received;
    subscription->sent_seq = resume->position;
    queue_range(subscription, range);
}

rn_status history_begin(struct subscription *subscription, const struct terms *terms,
                        struct error *error)
{
    const struct broker *broker = subscription->broker;
    struct archive_query range = {.pattern = subscription->interest->pattern,
                                  .from_seq = terms->from_seq,
                                  .to_seq = terms->to_seq,
                                  .since = terms->since,
                                  .until = terms->until};
    subscription->start_position = broker->recorder.last_seq;
    subscription->is_resumed = terms->resume.archive.data != NULL;

    /* A group's position is not any one member's to say. */
    bool same_archive = is_same_archive(&broker->recorder, &terms->resume);
    bool resumes_exactly = same_archive && terms->policy == POLICY_DEFAULT && !terms->group.data;
    subscription->goes_by_seq = (terms->starts_in_past || terms->name.data) &&
                                (resumes_exactly || !subscription->is_resumed);
    if (resumes_exactly) {
        resume_from(subscription, terms, range);
        return RN_OK;
    }
    if (subscription->is_resumed && terms->is_replay)
        return FAIL(error, RN_REFUSED, "lost the broker, and the next one has another archive");
    if (subscription->is_resumed && !terms->continues) {
        queue_unknown_gap(subscription, "the connection was lost");
        if (!terms->name.data)
            return RN_OK;
    }
    if (!terms->starts_in_past)
        return RN_OK;

    /* A replay may still find what an earlier config recorded. */
    if (!broker->recorder.archive ||
        (!terms->is_replay && !recorder_touches(broker, range.pattern)))
        return recorder_refuse_unrecorded(range.pattern, error);
    if (!terms->is_replay && range.from_seq > broker->recorder.last_seq + 1)
        return recorder_refuse_future(&broker->recorder, range.from_seq, error);
    if (terms->continues)
        admit_what_is_missing(subscription, subscription->cursor->seq);
    queue_range(subscription, range);
    return RN_OK;
}

rn_status history_conclude(const struct subscription *subscription, struct error *error)
{
    struct bytes pattern = subscription->interest->pattern;
    if (subscription->delivered == 0 && !recorder_touches(subscription->broker, pattern))
        return recorder_refuse_unrecorded(pattern, error);
    return RN_OK;
}

/* The range that is next to be read: nothing that can be shed comes before it, so it stays the
 * first range in its queue while it is being read. */
static struct entry *next_range(const struct subscription *subscription, size_t within)
{
    size_t ahead = 0;
    list_each (entry, &subscription->queue.entries, struct entry, node) {
        if (entry->kind == ENTRY_HISTORY)
            return entry;
        if (entry->kind != ENTRY_EVENTS)
            continue;
        ahead += entry->batch->events.size;
        if (entry->source == SOURCE_LIVE || entry->source == SOURCE_RETAINED || ahead > within)
            break;
    }
    return NULL;
}

void history_read_ahead(struct subscription *subscription)
{
    struct list *waiting = &subscription->broker->history.waiting;
    bool may_gain_retained = subscription->wants_retained || subscription->fetch;
    if (!may_gain_retained && !subscription->is_being_read &&
        !list_holds(waiting, &subscription->awaits_reader) && next_range(subscription, READ_AHEAD))
        list_append(waiting, &subscription->awaits_reader);
}

static bool read_event(void *context, const struct event *event)
{
    struct reading *reading = context;
    reading->limit -= subscription_filter_into(reading->subscription, event, reading->subject,
                                               &reading->scratch, &reading->page);
    return reading->limit > 0 && queue_size(&reading->page) < PAGE_SIZE;
}

static void read_gap(void *context, uint64_t count, const char *reason)
{
    struct reading *reading = context;
    queue_append_gap(&reading->page, RN_GAP_AT_MOST, count, reason);
}

static bool has_more(const struct reading *reading)
{
    return reading->status == RN_OK && reading->limit > 0 &&
           reading->query.from_seq <= reading->query.to_seq;
}

static void read_page(struct job *job)
{
    struct reading *reading = (struct reading *)job;
    struct archive_visitor visitor = {reading, read_event, read_gap};
    reading->status = reading->reader
                          ? RN_OK
                          : archive_reader_open(reading->folder, &reading->reader, &reading->error);
    for (int reads = 0;
         reads < READS_PER_PAGE && has_more(reading) && queue_size(&reading->page) < PAGE_SIZE;
         reads++)
        reading->status = archive_read(reading->reader, &reading->query, &visitor, &reading->error);
}

static void place_page(struct subscription *subscription, struct reading *reading)
{
    struct entry *range = next_range(subscription, SIZE_MAX);
    queue_insert(&subscription->queue, range, &reading->page, SOURCE_ARCHIVE);
    subscription->limit = reading->limit;
    reading->query.to_seq = range->range.to_seq; /* It may have moved on meanwhile. */
    range->range = reading->query;
    if (range->range.from_seq > range->range.to_seq || reading->limit == 0) {
        queue_take(&subscription->queue, range);
        entry_destroy(&range);
    }
    subscription_wake(subscription);
}

static void finish_page(struct job *job)
{
    struct reading *reading = (struct reading *)job;
    struct subscription *subscription = reading->subscription;
    reading->subscription = NULL;
    subscription->is_being_read = false;

    if (subscription->is_abandoned)
        subscription_destroy(&subscription);
    else if (reading->status != RN_OK)
        subscription_end(&subscription, RN_FAILED, reading->error.message);
    else
        place_page(subscription, reading);
    queue_release(&reading->page);
}

static void start(struct broker *broker, struct reading *reading, struct subscription *subscription)
{
    const struct entry *range = next_range(subscription, SIZE_MAX);
    if (!reading->subject)
        reading->subject = subject_new();
    reading->job = (struct job){read_page, finish_page};
    reading->folder = broker->config->data;
    reading->subscription = subscription;
    reading->query = range->range;
    reading->limit = subscription->limit;
    subscription->is_being_read = true;
    broker->host.start_job(broker->host.context, &reading->job);
}

void history_run(struct broker *broker)
{
    struct history *history = &broker->history;
    for (size_t i = 0; i < COUNT_OF(history->readings) && history->waiting.count; i++) {
        if (!history->readings[i].subscription)
            start(broker, &history->readings[i],
                  LIST_POP(&history->waiting, struct subscription, awaits_reader));
    }
}
