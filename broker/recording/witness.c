#include "broker/recording/witness.h"

#include "broker/state.h"

#define PATIENCE (2 * SECOND)

struct testimony {
    struct errand errand;
    struct list_node in_broker, waiting;
    struct broker *broker;
    struct inquiry *inquiry;
    struct buffer outline;
    struct buffer bits; /* Until the end, those of the events that are recorded here. */
    struct manifest missing;
    uint64_t checked_seq;
    int64_t deadline;
};

static void testimony_destroy(struct testimony *testimony)
{
    list_remove(&testimony->broker->recorder.witness.all, &testimony->in_broker);
    inquiry_finish(&testimony->inquiry);
    buffer_release(&testimony->outline);
    buffer_release(&testimony->bits);
    manifest_release(&testimony->missing);
    free(testimony);
}

static struct batch_reader events_of(const struct testimony *testimony)
{
    return batch_reader_of(buffer_bytes(&testimony->outline), (struct bytes){0});
}

static void testify(struct testimony *testimony)
{
    uint8_t *bits = (uint8_t *)testimony->bits.data;
    struct batch_reader reader = events_of(testimony);
    for (size_t i = 0; testimony->missing.events && batch_next(&reader); i++)
        if (manifest_find(&testimony->missing, &reader.event) != NOT_LISTED)
            bits[i / 8] &= (uint8_t) ~(1u << i % 8);
    inquiry_answer(testimony->inquiry, buffer_bytes(&testimony->bits), NULL);
    testimony_destroy(testimony);
}

static rn_status strike_stored(struct errand *errand, struct archive *archive, int64_t now)
{
    (void)now;
    struct testimony *testimony = (struct testimony *)errand;
    testimony->checked_seq = archive_last_seq(archive);
    return archive_strike_stored(archive, &testimony->missing, &errand->error);
}

static void finish_check(struct errand *errand)
{
    struct testimony *testimony = (struct testimony *)errand;
    struct broker *broker = testimony->broker;
    if (!testimony->missing.events || broker->now.steady >= testimony->deadline)
        testify(testimony);
    else
        list_append(&broker->recorder.witness.waiting, &testimony->waiting);
}

static void expect_recorded(struct testimony *testimony)
{
    const char *topic = NULL;
    bool is_recorded = false;
    struct batch_reader reader = events_of(testimony);
    for (size_t i = 0; batch_next(&reader); i++) {
        if (reader.event.topic.data != topic) {
            const struct topic *known = topics_find(testimony->broker, reader.event.topic);
            is_recorded = known && known->is_recorded;
            topic = reader.event.topic.data;
        }
        if (i % 8 == 0)
            buffer_append_byte(&testimony->bits, 0);
        if (is_recorded) {
            ((uint8_t *)testimony->bits.data)[i / 8] |= (uint8_t)(1u << i % 8);
            manifest_add(&testimony->missing, &reader.event);
        }
    }
    manifest_settle(&testimony->missing);
}

void witness_answer(struct broker *broker, struct inquiry *inquiry, struct bytes body)
{
    struct testimony *testimony = memory_resize(NULL, sizeof *testimony);
    *testimony = (struct testimony){.errand = {.run = strike_stored, .finish = finish_check},
                                    .broker = broker,
                                    .inquiry = inquiry,
                                    .deadline = broker->now.steady + PATIENCE};
    list_append(&broker->recorder.witness.all, &testimony->in_broker);
    buffer_append(&testimony->outline, body);
    expect_recorded(testimony);
    if (testimony->missing.events)
        recorder_send(&broker->recorder, &testimony->errand);
    else
        testimony_destroy(testimony);
}

/* A check goes along with each commit, so that it is answered as soon as that is synced. */
int64_t witness_run(struct broker *broker)
{
    struct recorder *recorder = &broker->recorder;
    int64_t due = NEVER;
    list_each (testimony, &recorder->witness.waiting, struct testimony, waiting) {
        if (!recorder->waiting.count && testimony->checked_seq == recorder->last_seq &&
            broker->now.steady < testimony->deadline) {
            due = testimony->deadline < due ? testimony->deadline : due;
            continue;
        }
        list_remove(&recorder->witness.waiting, &testimony->waiting);
        recorder_send(recorder, &testimony->errand);
    }
    return due;
}

void witness_release(struct witness *witness)
{
    list_each (testimony, &witness->all, struct testimony, in_broker)
        testimony_destroy(testimony);
    witness->waiting = (struct list){0};
}
