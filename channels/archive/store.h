/* One SQLite connection to an archive, with its schema. docs/archive-format.md gives the tables.
 *
 * Failure is sticky, as with a `struct reader`: after the first, statements do nothing and give no
 * rows, so callers check once, when the transaction ends. */
#pragma once

#include "base/map.h"
#include "channels/event.h"

#include <sqlite3.h>

#define ARCHIVE_FILE "archive.sqlite"

enum {
    STORE_VERSION = 1,
    STORE_PAGE_SIZE = 8192,
};

struct store {
    sqlite3 *db;
    char *path;
    struct map statements; /* Prepared, by their SQL. */
    int failure;           /* The primary result code of the first, or SQLITE_OK. */
    int system_failure;    /* The errno that went with it. */
};

/* For free(). */
char *path_in(const char *folder, const char *name);

/* Each refuses a file that is no archive or is of a newer version, and leaves it untouched. The
 * store must be closed even then. The last opens a data folder's archive for reading. */
rn_status store_open_writable(struct store *store, const char *path, struct error *error);
rn_status store_open_readable(struct store *store, const char *path, struct error *error);
rn_status store_open_folder(struct store *store, const char *folder, struct error *error);
void store_close(struct store *store);

/* To any file, with SQLite's flags and no checks. */
void store_connect(struct store *store, const char *path, int flags);

/* The archive's id, and its last seq when a block was last sealed. */
void store_read_identity(struct store *store, char id[ORIGIN_SIZE], uint64_t *last_seq);

struct parameter {
    int type; /* 0 ends a list. */
    int64_t number;
    struct bytes bytes;
};

#define WITH(...) ((const struct parameter[]){__VA_ARGS__, {0}})
#define SQL_NUMBER(value)                                                                          \
    {                                                                                              \
        .type = SQLITE_INTEGER, .number = (int64_t)(value)                                         \
    }
#define SQL_TEXT(value)                                                                            \
    {                                                                                              \
        .type = SQLITE_TEXT, .bytes = (value)                                                      \
    }
#define SQL_BLOB(value)                                                                            \
    {                                                                                              \
        .type = SQLITE_BLOB, .bytes = (value)                                                      \
    }

/* Each gives the statement at a row, or NULL at the end and on failure. The row lasts until the
 * same SQL, which must be a literal, runs again or the transaction ends. */
sqlite3_stmt *store_first(struct store *store, const char *sql, const struct parameter *parameters);
sqlite3_stmt *store_next(struct store *store, sqlite3_stmt *row);

#define store_each(row, store, sql, parameters)                                                    \
    for (sqlite3_stmt * (row) = store_first((store), (sql), (parameters)); (row);                  \
         (row) = store_next((store), (row)))

void store_run(struct store *store, const char *sql, const struct parameter *parameters);

/* The first column of the first row, or 0. */
uint64_t store_number(struct store *store, const char *sql, const struct parameter *parameters);

uint64_t column_number(sqlite3_stmt *row, int column);
struct bytes column_bytes(sqlite3_stmt *row, int column);

/* Records a failure that SQLite did not see, or saw in a call made directly. */
void store_fail(struct store *store, int code);

/* If the failure is a damaged page, forgets it and says so. Reading can then go on elsewhere. */
bool store_forgive_damage(struct store *store);

/* Fails the store if the tail's pages are malformed. No later row vouches for its last rows, so
 * they could otherwise vanish unnoticed, and their seqs be given out again. */
void store_check_tail(struct store *store);

/* Like store_first(), for SQL that gives the first row whose key is at least ?1, with `filter` as
 * ?2. Searches on beyond damaged pages, and sets `*skipped` if it met any. */
sqlite3_stmt *store_seek(struct store *store, const char *sql, uint64_t key, uint64_t filter,
                         bool *skipped);

/* Each forgets any earlier failure. */
void store_begin_reading(struct store *store);
void store_begin_writing(struct store *store);

/* Commits, or rolls back and explains the failure, which stays to be examined. */
rn_status store_end(struct store *store, struct error *error);
rn_status store_status(const struct store *store, struct error *error);
