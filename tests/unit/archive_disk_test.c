/* The archive on a disk that loses power, fills up, fails, and counts what is asked of it. */
#include "base/clock.h"
#include "tests/support/archives.h"
#include "tests/support/fake_disk.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <stdio.h>

static const struct record_rule everything = {"#", 0, 0, 1};
static const struct record_rule for_a_while[] = {{"brief/#", 160 * SECOND, 0, 1}, {"#", 0, 0, 1}};

struct outage {
    struct dice dice;
    uint64_t acknowledged, sent, cuts;
    uint64_t brief; /* The first events, which may have expired. */
};

/* The survivor holds all that was acknowledged, and the group under way wholly or not at all. A
 * resend of everything then adds just what is missing. */
static void check_survivor(const struct outage *outage)
{
    struct archive *archive = open_archive("after", &everything, 1);
    uint64_t stored = archive_last_seq(archive);
    cr_assert(stored == outage->acknowledged || stored == outage->sent);
    struct replayed replayed = replay_numbered("after", query_of("#", outage->brief + 1, stored));
    cr_assert(replayed.gaps == 0 &&
              replayed.events == (stored > outage->brief ? stored - outage->brief : 0));
    cr_assert_eq(verify_sound("after").lost, 0);

    struct batch_writer writer = {0};
    write_event(&writer, 0, stored ? stored : 1, "kept", 0, "", 0);
    write_event(&writer, 0, stored + 1, "kept", 0, "", 0);
    uint64_t seqs[2];
    struct error error;
    cr_assert_eq(append_written(archive, &writer, 0, seqs, &error), RN_OK);
    cr_assert(!stored || (seqs[0] == SEQ_DUPLICATE && seqs[1] == stored + 1));
    archive_close(&archive);
}

static void cut_power(void *context, bool is_sync)
{
    struct outage *outage = context;
    if (!is_sync && !dice_one_in(&outage->dice, 12))
        return;
    outage->cuts++;
    fake_disk_cut_power("after", is_sync && outage->cuts % 2 ? NULL : &outage->dice);
    check_survivor(outage);
}

Test(archive_disk, a_power_cut_loses_nothing_acknowledged_and_stores_nothing_twice)
{
    struct outage outage = {.dice = {1}, .brief = 900};
    struct fake_disk *disk = fake_disk_install("data");
    disk->before_change = cut_power;
    disk->context = &outage;

    struct archive *archive = open_archive("data", for_a_while, 2);
    for (int64_t step = 0; step < 36; step++) {
        size_t count = step % 9 == 0 ? outage.brief : 1 + dice_below(&outage.dice, 40);
        outage.sent += count;
        append_numbered(archive, step ? "kept" : "brief/x", count, step * 10 * SECOND);
        outage.acknowledged = outage.sent;
        if (step % 10 == 9)
            maintain_fully(archive, step * 10 * SECOND);
    }
    cr_assert_eq(archive_totals(archive).first_seq, outage.brief + 1);
    archive_close(&archive);
    cut_power(&outage, true);
    cr_assert_gt(outage.cuts, disk->syncs);
}

static void fill_up(struct archive *archive, size_t group)
{
    struct error error;
    for (int i = 0; try_numbered(archive, "brief/x", group, 0, &error) == RN_OK; i++)
        cr_assert_lt(i, 5000);
    cr_assert(strstr(error.message, "the disk is full"), "%s", error.message);
}

Test(archive_disk, a_full_disk_refuses_cleanly_and_recovers_when_space_appears)
{
    struct fake_disk *disk = fake_disk_install("data");
    disk->capacity = MIB;
    struct archive *archive = open_archive("data", &everything, 1);
    fill_up(archive, 1000);
    fill_up(archive, 1);
    uint64_t stored = archive_last_seq(archive);
    cr_assert_eq(replay_numbered("data", query_of("#", 1, stored)).events, stored);

    disk->capacity = 0;
    append_numbered(archive, "brief/x", 1000, 0); /* The counters that were refused. */
    cr_assert_eq(replay_numbered("data", query_of("#", 1, stored + 1000)).events, stored + 1000);
    cr_assert_eq(verify_sound("data").events, stored + 1000);
    archive_close(&archive);
}

Test(archive_disk, retention_works_on_a_full_disk_and_lets_recording_resume)
{
    struct fake_disk *disk = fake_disk_install("data");
    struct archive *archive = open_archive("data", for_a_while, 2);
    append_numbered(archive, "brief/x", 30000, 0);
    append_numbered(archive, "kept", 20000, 0);
    maintain_fully(archive, 0);
    disk->capacity = fake_disk_used();
    fill_up(archive, 1000);
    fill_up(archive, 1);
    disk->capacity = fake_disk_used(); /* Something else takes the last of it. */

    maintain_fully(archive, 160 * SECOND);
    cr_assert_eq(archive_totals(archive).events, 20000);
    append_numbered(archive, "brief/x", 5000, 160 * SECOND);
    cr_assert_eq(verify_sound("data").events, 25000);
    archive_close(&archive);
}

Test(archive_disk, a_failed_sync_stores_nothing_and_uses_no_seq)
{
    struct fake_disk *disk = fake_disk_install("data");
    struct archive *archive = open_archive("data", &everything, 1);
    append_numbered(archive, "a", 10, 0);
    struct error error;
    disk->failing_sync = disk->syncs + 1;
    cr_assert_eq(try_numbered(archive, "a", 2000, 0, &error), RN_FAILED);
    cr_assert_eq(archive_last_seq(archive), 10);
    append_numbered(archive, "a", 5, 0);
    cr_assert_eq(verify_sound("data").events, 15);
    archive_close(&archive);
}

Test(archive_disk, a_lone_event_costs_one_sync_and_about_one_page)
{
    struct fake_disk *disk = fake_disk_install("data");
    struct archive *archive = open_archive("data", &everything, 1);
    struct fake_disk before = *disk;
    for (int i = 0; i < 2000; i++)
        append_numbered(archive, "a", 1, 0);
    cr_assert_geq(disk->syncs - before.syncs, 2000);
    cr_assert_lt(disk->syncs - before.syncs, 2020);
    cr_assert_lt(disk->bytes_written - before.bytes_written, 2000 * 10 * KIB);
    cr_assert_lt(folder_size("data"), 5 * MIB, "the log is not reused");
    archive_close(&archive);
}

/* Thousands of topics in turn, a hundred events a second, and in every block a clock that is years
 * out. */
static void grow_to(struct archive *archive, uint64_t last_seq)
{
    struct batch_writer writer = {0};
    struct error error;
    for (uint64_t seq = archive_last_seq(archive) + 1; seq <= last_seq; seq++) {
        char topic[40], payload[24];
        snprintf(topic, sizeof topic, "device/%lu/temp", seq % 5000);
        snprintf(payload, sizeof payload, "%lu ", seq);
        int64_t time = (int64_t)seq * 10 * MILLISECOND;
        if (seq % 50 == 0)
            time += (seq % 100 ? 1 : -1) * 100000000 * SECOND;
        write_event(&writer, 0, seq, topic, time, payload, 0);
        if (seq % 150 == 0 || seq == last_seq) /* A block each, with the rule below. */
            cr_assert_eq(append_written(archive, &writer, (int64_t)seq * SECOND, NULL, &error),
                         RN_OK);
    }
}

static uint64_t pages_read_for(struct fake_disk *disk, struct archive_query query, uint64_t events)
{
    uint64_t before = disk->reads;
    cr_assert_eq(replay_numbered("data", query).events, events);
    return disk->reads - before;
}

Test(archive_disk, a_narrow_replay_and_opening_read_little_more_of_ten_times_the_events)
{
    static const struct record_rule small_blocks = {"#", SECOND, 0, 1};
    struct fake_disk *disk = fake_disk_install("data");
    uint64_t minute[2], absent[2], opening[2];
    for (size_t round = 0; round < 2; round++) {
        uint64_t size = round ? 150000 : 15000, before;
        struct archive *archive = open_archive("data", &small_blocks, 1);
        grow_to(archive, size);
        archive_close(&archive);

        struct archive_query query = query_of("device/4001/temp", 0, size);
        query.since = (int64_t)(size - 5500) * 10 * MILLISECOND;
        query.until = query.since + 60 * SECOND;
        minute[round] = pages_read_for(disk, query, 1);
        absent[round] = pages_read_for(disk, query_of("+/none/#", 0, size), 0);

        before = disk->reads;
        archive = open_archive("data", &small_blocks, 1);
        opening[round] = disk->reads - before;
        archive_close(&archive);
    }
    cr_assert_leq(minute[1], 3 * minute[0], "%lu, then %lu", minute[0], minute[1]);
    cr_assert_leq(absent[1], 3 * absent[0], "%lu, then %lu", absent[0], absent[1]);
    cr_assert_leq(opening[1], opening[0] + 2);
}
