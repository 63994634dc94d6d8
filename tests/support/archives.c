#include "tests/support/archives.h"

#include "base/clock.h"
#include "tests/support/dice.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <dirent.h>
#include <inttypes.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/stat.h>

struct archive *open_archive(const char *name, const struct record_rule *rules, size_t count)
{
    struct archive *archive;
    struct error error;
    if (archive_open(scratch_path(name), rules, count, &archive, &error) != RN_OK)
        cr_assert_fail("%s", error.message);
    return archive;
}

void write_event(struct batch_writer *writer, uint32_t origin, uint64_t counter, const char *topic,
                 int64_t time, const char *payload, uint32_t flags)
{
    char id[ORIGIN_SIZE] = {0};
    memcpy(id, &origin, sizeof origin);
    batch_append(writer, &(struct event){.origin = id,
                                         .counter = counter,
                                         .published = time,
                                         .time = time,
                                         .flags = flags,
                                         .topic = bytes_of(topic),
                                         .payload = bytes_of(payload)});
}

rn_status append_written(struct archive *archive, struct batch_writer *writer, int64_t now,
                         uint64_t *seqs, struct error *error)
{
    struct batch *batch = batch_finish(writer);
    uint64_t *spare = memory_zeroed(batch->count * sizeof *spare);
    rn_status status = archive_append(
        archive, &(struct archive_entry){batch, seqs ? seqs : spare, NULL}, 1, now, error);
    free(spare);
    batch_release(&batch);
    return status;
}

rn_status try_numbered(struct archive *archive, const char *topic, size_t count, int64_t now,
                       struct error *error)
{
    struct batch_writer writer = {0};
    for (uint64_t seq = archive_last_seq(archive) + 1; count--; seq++) {
        struct dice dice = {seq};
        char payload[100];
        int size = snprintf(payload, sizeof payload, "%" PRIu64 " ", seq);
        for (size_t i = (size_t)size; i < sizeof payload; i++)
            payload[i] = (char)('0' + dice_roll(&dice) % 64);
        payload[sizeof payload - 1] = '\0';
        write_event(&writer, 0, seq, topic, (int64_t)seq * SECOND, payload, 0);
    }
    return append_written(archive, &writer, now, NULL, error);
}

void append_numbered(struct archive *archive, const char *topic, size_t count, int64_t now)
{
    struct error error;
    if (try_numbered(archive, topic, count, now, &error) != RN_OK)
        cr_assert_fail("%s", error.message);
}

void maintain_fully(struct archive *archive, int64_t now)
{
    struct error error;
    for (int quiet_calls = 0; quiet_calls < 2;) {
        bool more;
        if (archive_maintain(archive, now, &more, &error) != RN_OK)
            cr_assert_fail("%s", error.message);
        quiet_calls += !more;
    }
}

struct archive_query query_of(const char *pattern, uint64_t from_seq, uint64_t to_seq)
{
    return (struct archive_query){.pattern = bytes_of(pattern),
                                  .from_seq = from_seq,
                                  .to_seq = to_seq,
                                  .since = INT64_MIN,
                                  .until = NEVER};
}

static bool count_event(void *context, const struct event *event)
{
    struct replayed *replayed = context;
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64 " ", event->seq);
    if (event->seq <= replayed->last_seq || !bytes_start_with(event->payload, number))
        cr_assert_fail("event %s is wrong or out of order", number);
    if (!replayed->events++)
        replayed->first_seq = event->seq;
    replayed->last_seq = event->seq;
    return replayed->events % 333 != 0;
}

static void count_gap(void *context, uint64_t count, const char *reason)
{
    struct replayed *replayed = context;
    if (!replayed->gaps++)
        replayed->seq_before_gap = replayed->last_seq;
    replayed->missed += count;
    snprintf(replayed->reason, sizeof replayed->reason, "%s", reason);
}

struct replayed replay_numbered(const char *name, struct archive_query query)
{
    struct replayed replayed = {0};
    struct archive_visitor visitor = {&replayed, count_event, count_gap};
    struct archive_reader *reader;
    struct error error;
    rn_status status = archive_reader_open(scratch_path(name), &reader, &error);
    while (status == RN_OK && query.from_seq <= query.to_seq)
        status = archive_read(reader, &query, &visitor, &error);
    if (status != RN_OK)
        cr_assert_fail("%s", error.message);
    archive_reader_close(&reader);
    return replayed;
}

static void fail_at_problem(void *name, const char *message)
{
    cr_assert_fail("%s: %s", (const char *)name, message);
}

struct archive_findings verify_sound(const char *name)
{
    struct archive_observer observer = {.context = (void *)name, .problem = fail_at_problem};
    struct archive_findings findings;
    struct error error;
    if (archive_verify(scratch_path(name), &observer, &findings, &error) != RN_OK)
        cr_assert_fail("%s", error.message);
    return findings;
}

static int keep_number(void *number, int columns, char **values, char **names)
{
    (void)names;
    *(int64_t *)number = columns && values[0] ? strtoll(values[0], NULL, 10) : 0;
    return 0;
}

int64_t archive_sql(const char *name, const char *sql)
{
    sqlite3 *db;
    int64_t number = 0;
    sqlite3_open(scratch_printf("%s/archive.sqlite", scratch_path(name)), &db);
    if (sqlite3_exec(db, sql, keep_number, &number, NULL) != SQLITE_OK)
        cr_assert_fail("%s: %s", sql, sqlite3_errmsg(db));
    sqlite3_close(db);
    return number;
}

uint64_t folder_size(const char *name)
{
    DIR *folder = opendir(scratch_path(name));
    uint64_t size = 0;
    struct stat file;
    for (struct dirent *entry; folder && (entry = readdir(folder));)
        if (fstatat(dirfd(folder), entry->d_name, &file, 0) == 0 && S_ISREG(file.st_mode))
            size += (uint64_t)file.st_size;
    if (folder)
        closedir(folder);
    return size;
}
