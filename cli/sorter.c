#include "cli/sorter.h"

#include "channels/batch.h"

#include <sqlite3.h>

enum {
    STEPS_BETWEEN_LOOKS = 10000
};

struct sorter {
    sqlite3 *database;
    sqlite3_stmt *insert, *select;
    bool (*is_cancelled)(void);
    struct batch_reader reader;
};

static rn_status fail(const struct sorter *sorter, struct error *error)
{
    if (sqlite3_errcode(sorter->database) == SQLITE_INTERRUPT)
        return FAIL(error, RN_TIMEOUT, "interrupted");
    return FAIL(error, RN_FAILED,
                "cannot sort the events in a temporary file: %s; set $TMPDIR to a folder with "
                "room for twice their size",
                sqlite3_errmsg(sorter->database));
}

static int look_up(void *sorter)
{
    return ((struct sorter *)sorter)->is_cancelled();
}

rn_status sorter_new(bool (*is_cancelled)(void), struct sorter **created, struct error *error)
{
    static const char setup[] = "PRAGMA journal_mode = OFF; PRAGMA temp_store = FILE;"
                                "PRAGMA cache_size = -16384; BEGIN;"
                                "CREATE TABLE events (seq INTEGER PRIMARY KEY, time, event)";
    struct sorter *sorter = *created = memory_zeroed(sizeof *sorter);
    sorter->is_cancelled = is_cancelled;
    if (sqlite3_open_v2("", &sorter->database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL) ||
        sqlite3_exec(sorter->database, setup, NULL, NULL, NULL) ||
        sqlite3_prepare_v2(sorter->database, "INSERT INTO events VALUES (?, ?, ?)", -1,
                           &sorter->insert, NULL) ||
        sqlite3_prepare_v2(sorter->database, "SELECT seq, event FROM events ORDER BY time, seq", -1,
                           &sorter->select, NULL))
        return fail(sorter, error);
    sqlite3_progress_handler(sorter->database, STEPS_BETWEEN_LOOKS, look_up, sorter);
    return RN_OK;
}

void sorter_destroy(struct sorter **sorter)
{
    if (!*sorter)
        return;
    sqlite3_finalize((*sorter)->insert);
    sqlite3_finalize((*sorter)->select);
    sqlite3_close((*sorter)->database);
    free(*sorter);
    *sorter = NULL;
}

rn_status sorter_add(struct sorter *sorter, const struct event *event, struct error *error)
{
    struct batch_writer alone = {0};
    batch_append(&alone, event);
    sqlite3_bind_int64(sorter->insert, 1, (int64_t)event->seq);
    sqlite3_bind_int64(sorter->insert, 2, event->time);
    sqlite3_bind_blob64(sorter->insert, 3, alone.events.data, alone.events.size, SQLITE_STATIC);
    rn_status status = sqlite3_step(sorter->insert) == SQLITE_DONE ? RN_OK : fail(sorter, error);
    sqlite3_reset(sorter->insert);
    batch_writer_release(&alone);
    return status;
}

rn_status sorter_next(struct sorter *sorter, const struct event **event, struct error *error)
{
    int result = sqlite3_step(sorter->select);
    if (result != SQLITE_ROW)
        return result == SQLITE_DONE ? RN_END : fail(sorter, error);
    struct bytes encoded = {sqlite3_column_blob(sorter->select, 1),
                            (size_t)sqlite3_column_bytes(sorter->select, 1)};
    sorter->reader = batch_reader_of(encoded, (struct bytes){0});
    if (!batch_next(&sorter->reader))
        return FAIL(error, RN_FAILED, "the temporary file of the sort is damaged; check the disk");
    sorter->reader.event.seq = (uint64_t)sqlite3_column_int64(sorter->select, 0);
    *event = &sorter->reader.event;
    return RN_OK;
}
