/* Events that come in any order, and more than once. */
#include "base/clock.h"
#include "tests/support/archives.h"
#include "tests/support/dice.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>

enum {
    ORIGINS = 4,
    COUNTERS = 12000,
    MAX_GROUP = 900,
};

struct model {
    struct dice dice;
    struct archive *archive;
    bool stored[ORIGINS][COUNTERS + 1];
};

/* Identity fixes everything else. A few events have a stray time. */
static void write_numbered(struct batch_writer *writer, uint32_t origin, uint64_t counter)
{
    int64_t time = counter % 997 ? (int64_t)counter * SECOND : -(int64_t)counter * SECOND;
    write_event(writer, origin, counter, counter % 3 ? "a/x" : "b", time,
                "a payload that is long enough to fill some blocks", 0);
}

static void pick_events(struct model *model, struct batch_writer *writer)
{
    struct dice *dice = &model->dice;
    uint64_t count = 1 + dice_below(dice, dice_one_in(dice, 3) ? 4 : MAX_GROUP);
    uint64_t stride = 1 + dice_below(dice, 3), counter = 0;
    uint32_t origin = 0;
    for (uint64_t i = 0; i < count; i++, counter += stride) {
        if (i == 0 || dice_one_in(dice, 200)) {
            origin = (uint32_t)dice_below(dice, ORIGINS);
            counter = dice_below(dice, COUNTERS);
        }
        counter -= counter > 9 && dice_one_in(dice, 50) ? 9 : 0;
        write_numbered(writer, origin, 1 + counter % COUNTERS);
    }
}

static bool *stored_in(struct model *model, const struct event *event)
{
    return &model->stored[(uint8_t)event->origin[0]][event->counter];
}

static void check_manifest(struct model *model, const struct batch *batch)
{
    struct manifest listed = {0}, missing = {0};
    struct buffer encoded = {0};
    for (struct batch_reader reader = batch_read(batch); batch_next(&reader);)
        manifest_add(&listed, &reader.event);
    manifest_settle(&listed);
    manifest_encode(&listed, &encoded);
    cr_assert(manifest_decode(&missing, buffer_bytes(&encoded)) && missing.events == listed.events);

    struct error error;
    cr_assert_eq(archive_strike_stored(model->archive, &missing, &error), RN_OK);
    cr_assert_eq(manifests_overlap(&listed, &missing), missing.events > 0);
    bool agrees = true;
    for (struct batch_reader reader = batch_read(batch); batch_next(&reader);)
        agrees &= (manifest_find(&missing, &reader.event) == NOT_LISTED) ==
                  *stored_in(model, &reader.event);
    cr_assert(agrees);
    manifest_release(&listed);
    manifest_release(&missing);
    buffer_release(&encoded);
}

static void check_append(struct model *model, const struct batch *batch)
{
    uint64_t seqs[MAX_GROUP], *seq = seqs, last_seq = archive_last_seq(model->archive);
    struct archive_entry entry = {.batch = batch, .seqs = seqs};
    struct error error;
    cr_assert_eq(archive_append(model->archive, &entry, 1, 0, &error), RN_OK);
    bool agrees = true;
    for (struct batch_reader reader = batch_read(batch); batch_next(&reader);) {
        bool *stored = stored_in(model, &reader.event);
        agrees &= *seq++ == (*stored ? SEQ_DUPLICATE : ++last_seq);
        *stored = true;
    }
    cr_assert(agrees);
}

Test(archive_duplicates, each_event_is_stored_once_in_whatever_order_it_comes)
{
    static const struct record_rule rules[] = {{"a/#", 0, 0, 1}, {"#", 1000 * SECOND, 0, 1}};
    struct model *model = memory_zeroed(sizeof *model);
    model->dice.state = 1;
    model->archive = open_archive("data", rules, 2);
    for (int step = 0; step < 250; step++) {
        struct batch_writer writer = {0};
        pick_events(model, &writer);
        struct batch *batch = batch_finish(&writer);
        check_manifest(model, batch);
        check_append(model, batch);
        batch_release(&batch);
        if (dice_one_in(&model->dice, 25)) {
            archive_close(&model->archive);
            model->archive = open_archive("data", rules, 2);
        }
    }
    archive_close(&model->archive);
    cr_assert_gt(archive_sql("data", "SELECT count(*) FROM summaries WHERE level = 1"), 0);
    verify_sound("data");
    free(model);
}

static uint64_t append_every(struct archive *archive, uint64_t first, uint64_t stride,
                             uint64_t last, int64_t now)
{
    uint64_t before = archive_last_seq(archive);
    struct batch_writer writer = {0};
    for (uint64_t counter = first; counter <= last; counter += stride)
        write_event(&writer, 1, counter, "a", (int64_t)counter * SECOND, "", 0);
    struct error error;
    cr_assert_eq(append_written(archive, &writer, now, NULL, &error), RN_OK);
    return archive_last_seq(archive) - before;
}

Test(archive_duplicates, what_expired_does_not_come_back_but_later_holes_are_filled)
{
    static const struct record_rule rule = {"#", 100 * SECOND, 0, 1};
    struct archive *archive = open_archive("data", &rule, 1);
    cr_assert_eq(append_every(archive, 2, 2, 100, 100 * SECOND), 50);
    cr_assert_eq(append_every(archive, 202, 2, 300, 300 * SECOND), 50);
    maintain_fully(archive, 300 * SECOND);
    cr_assert_eq(archive_totals(archive).events, 50);
    archive_close(&archive);

    archive = open_archive("data", &rule, 1);
    cr_assert_eq(append_every(archive, 2, 2, 100, 300 * SECOND), 0);
    cr_assert_eq(append_every(archive, 201, 1, 300, 300 * SECOND), 50);
    archive_close(&archive);
}

static void note_payload(void *context, const struct event *event)
{
    buffer_append(context, event->payload);
}

/* Returns whether it replaced the value. */
static bool backfill_retained(struct archive *archive, uint32_t origin, uint64_t counter,
                              int64_t published, const char *payload)
{
    struct batch_writer writer = {0}, newer = {0};
    write_event(&writer, origin, counter, "a", published, payload, EVENT_RETAIN);
    struct batch *batch = batch_finish(&writer);
    uint64_t seq;
    struct error error;
    cr_assert_eq(
        archive_append(archive, &(struct archive_entry){batch, &seq, &newer}, 1, 0, &error), RN_OK);
    cr_assert_eq(seq, archive_last_seq(archive));
    bool replaced = newer.count;
    batch_release(&batch);
    batch_writer_release(&newer);
    return replaced;
}

static const char *retained_in(struct archive *archive)
{
    struct buffer payloads = {0};
    struct error error;
    cr_assert_eq(archive_each_retained(archive, note_payload, &payloads, &error), RN_OK);
    const char *text = scratch_printf("%s", buffer_string(&payloads));
    buffer_release(&payloads);
    return text;
}

Test(archive_duplicates, an_older_retained_value_neither_replaces_a_newer_nor_undoes_a_clearing)
{
    static const struct record_rule rule = {"#", 0, 0, 1};
    struct archive *archive = open_archive("data", &rule, 1);
    cr_assert(backfill_retained(archive, 1, 5, 50, "new"));
    cr_assert(!backfill_retained(archive, 1, 4, 60, "earlier, by a clock that went back"));
    cr_assert(!backfill_retained(archive, 2, 9, 40, "earlier, from another"));
    cr_assert_str_eq(retained_in(archive), "new");

    cr_assert(backfill_retained(archive, 2, 10, 70, ""));
    cr_assert(!backfill_retained(archive, 3, 1, 65, "cleared since"));
    cr_assert_str_eq(retained_in(archive), "");
    cr_assert(backfill_retained(archive, 3, 2, 75, "again"));
    cr_assert_str_eq(retained_in(archive), "again");
    archive_close(&archive);
}

Test(archive_duplicates, a_manifest_that_is_cut_short_or_too_large_is_refused)
{
    struct manifest manifest = {0};
    manifest_add(&manifest, &(struct event){.origin = "0123456789abcdef", .counter = 300});
    manifest_settle(&manifest);
    struct buffer encoded = {0};
    manifest_encode(&manifest, &encoded);
    for (size_t size = 1; size < encoded.size; size++)
        cr_assert(!manifest_decode(&manifest, (struct bytes){encoded.data, size}));

    encoded.size--;
    buffer_append_varint(&encoded, MANIFEST_MAX_EVENTS);
    cr_assert(!manifest_decode(&manifest, buffer_bytes(&encoded)));
    manifest_release(&manifest);
    buffer_release(&encoded);
}
