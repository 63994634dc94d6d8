/* The `sqlite` source. It reads a piece at a time and holds no lock in between, so that a slow
 * reader never keeps a writer out. */
#include "base/base64.h"
#include "base/clock.h"
#include "base/json/write.h"
#include "base/text.h"
#include "channels/topic.h"
#include "slets/query/sql.h"
#include "slets/slet.h"

#include <inttypes.h>
#include <sqlite3.h>

#define LONGEST_READ (5 * SECOND)
#define RETRY_AFTER (50 * MILLISECOND)

enum {
    LOCK_PATIENCE_MS = 500,
    STEPS_PER_CHECK = 1000, /* A step over a large value may take milliseconds. */
};

enum {
    PATH,
    TABLE,
    STREAM
};

static const struct property properties[] = {
    [PATH] = {"path", path_type, "the database file", .required = true},
    [TABLE] = {"table", text_type, "the table or view to read", .required = true, .is_fixed = true},
    [STREAM] = {"stream", flag_type, "false to give rows only when pulled", .fallback = "true"},
    {0},
};

struct table {
    sqlite3 *database;
    const char *path, *name;
    const char **columns; /* Ends with NULL. */
    bool has_rowid;       /* A position is then a rowid, and otherwise a count of rows. */
    int64_t deadline;
    struct pool pool;
};

struct state {
    struct table table;
    uint64_t position;
    int64_t left; /* Of the rows that it had at first: a mesh may be adding to it. */
    struct items *items;
};

/* Gives RN_TIMEOUT if a writer was in the way. */
static rn_status failure(const struct table *table, struct error *error)
{
    int code = sqlite3_errcode(table->database);
    return FAIL(error, code == SQLITE_BUSY ? RN_TIMEOUT : RN_FAILED,
                "cannot read table \"%s\" of %s: %s", table->name, table->path,
                code == SQLITE_INTERRUPT ? "the search took over 5 s; index what it compares"
                                         : sqlite3_errmsg(table->database));
}

static sqlite3_stmt *select_from(struct table *table, const char *what)
{
    char *text = sqlite3_mprintf("SELECT %s FROM \"%w\"", what, table->name);
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(table->database, text, -1, &statement, NULL);
    sqlite3_free(text);
    return statement;
}

/* Close it even after a failure. */
static rn_status table_open(struct table *table, const struct slet *slet, struct error *error)
{
    table->path = slet->settings[PATH].text;
    table->name = slet->settings[TABLE].text;
    if (sqlite3_open_v2(table->path, &table->database, SQLITE_OPEN_READONLY, NULL) != SQLITE_OK)
        return failure(table, error);
    sqlite3_busy_timeout(table->database, LOCK_PATIENCE_MS);
    sqlite3_stmt *all = select_from(table, "*");
    if (!all)
        return failure(table, error);

    table->has_rowid = sqlite3_table_column_metadata(table->database, NULL, table->name, "_rowid_",
                                                     NULL, NULL, NULL, NULL, NULL) == SQLITE_OK;
    int count = sqlite3_column_count(all);
    table->columns = pool_zeroed(&table->pool, ((size_t)count + 1) * sizeof *table->columns);
    for (int i = 0; i < count; i++) {
        table->columns[i] = pool_string(&table->pool, bytes_of(sqlite3_column_name(all, i)));
        table->has_rowid &= sqlite3_stricmp(table->columns[i], "_rowid_") != 0;
    }
    sqlite3_finalize(all);
    return RN_OK;
}

static void table_close(struct table *table)
{
    sqlite3_close(table->database);
    pool_release(&table->pool);
}

/* The first column is not the item's. The last parameter is where to start. */
static void compose(struct sql *sql, const struct table *table, const struct query *query)
{
    buffer_printf(&sql->text, "SELECT %s", table->has_rowid ? "_rowid_" : "NULL");
    for (const char **column = table->columns; *column; column++) {
        if (sql_needs_column(query, *column)) {
            buffer_printf(&sql->text, ", ");
            text_append_sql_name(&sql->text, bytes_of(*column));
        }
    }
    buffer_printf(&sql->text, " FROM ");
    text_append_sql_name(&sql->text, bytes_of(table->name));
    buffer_printf(&sql->text, " WHERE 1");
    sql_append_sieve(sql, query, table->columns);
    buffer_printf(&sql->text, "%s",
                  table->has_rowid ? " AND _rowid_ >= ? ORDER BY _rowid_" : " LIMIT -1 OFFSET ?");
}

static void bind_values(sqlite3_stmt *statement, const struct sql *sql, int64_t start)
{
    for (int i = 0; i < (int)sql->value_count; i++) {
        const struct value *value = &sql->values[i];
        if (value->type == VALUE_TEXT)
            sqlite3_bind_text(statement, i + 1, value->text.data, (int)value->text.size, NULL);
        else if (value->number.is_integer)
            sqlite3_bind_int64(statement, i + 1, value->number.integer);
        else
            sqlite3_bind_double(statement, i + 1, value->number.real);
    }
    sqlite3_bind_int64(statement, (int)sql->value_count + 1, start);
}

static void write_cell(struct buffer *out, sqlite3_stmt *row, int column)
{
    int type = sqlite3_column_type(row, column);
    if (type == SQLITE_INTEGER) {
        json_write_integer(out, sqlite3_column_int64(row, column));
    } else if (type == SQLITE_FLOAT) {
        json_write_double(out, sqlite3_column_double(row, column));
    } else if (type == SQLITE_TEXT) {
        const char *text = (const char *)sqlite3_column_text(row, column);
        json_write_string(out, (struct bytes){text, (size_t)sqlite3_column_bytes(row, column)});
    } else if (type == SQLITE_BLOB) {
        const char *blob = sqlite3_column_blob(row, column);
        buffer_append_byte(out, '"');
        base64_encode(out, (struct bytes){blob, (size_t)sqlite3_column_bytes(row, column)});
        buffer_append_byte(out, '"');
    } else {
        buffer_append(out, bytes_of("null"));
    }
}

static struct bytes write_row(struct buffer *out, sqlite3_stmt *row)
{
    out->size = 0;
    buffer_append_byte(out, '{');
    for (int i = 1; i < sqlite3_column_count(row); i++) {
        if (i > 1)
            buffer_append_byte(out, ',');
        json_write_string(out, bytes_of(sqlite3_column_name(row, i)));
        buffer_append_byte(out, ':');
        write_cell(out, row, i);
    }
    buffer_append_byte(out, '}');
    return buffer_bytes(out);
}

/* Rowids are signed, so a position counts from the lowest. */
#define ROWID_BIAS (UINT64_C(1) << 63)

static rn_status visit_rows(struct table *table, sqlite3_stmt *rows, struct query *query,
                            int64_t now, struct error *error)
{
    struct event item = {.topic = bytes_of(table->name), .published = now, .time = now};
    if (topic_is_reserved(item.topic) || topic_check(item.topic, error) != RN_OK)
        item.topic = bytes_of("sqlite");
    struct buffer payload = {0};
    int code;
    while ((code = sqlite3_step(rows)) == SQLITE_ROW) {
        if (table->has_rowid)
            query->position = (uint64_t)sqlite3_column_int64(rows, 0) + ROWID_BIAS;
        query->position++;
        item.payload = write_row(&payload, rows);
        if (!query->visit(query->context, &item))
            break;
    }
    buffer_release(&payload);
    query->has_more = code == SQLITE_ROW && query->position != 0;
    return code == SQLITE_ROW || code == SQLITE_DONE ? RN_OK : failure(table, error);
}

static int is_overdue(void *table)
{
    return clock_steady() > ((struct table *)table)->deadline;
}

static void explain(const struct sql *sql, struct buffer *out)
{
    buffer_append(out, buffer_bytes(&sql->text));
    for (size_t i = 0; i < sql->value_count; i++) {
        buffer_append(out, bytes_of(i ? ", " : " -- bound: "));
        value_write_json(&sql->values[i], out);
    }
}

static rn_status table_read(struct table *table, struct query *query, int64_t now,
                            struct error *error)
{
    struct sql sql = {0};
    compose(&sql, table, query);
    sqlite3_stmt *rows = NULL;
    rn_status status = RN_OK;
    table->deadline = clock_steady() + LONGEST_READ;
    sqlite3_progress_handler(table->database, STEPS_PER_CHECK, is_overdue, table);
    if (query->explanation) {
        explain(&sql, query->explanation);
    } else if (sqlite3_prepare_v2(table->database, buffer_string(&sql.text), -1, &rows, NULL)) {
        status = failure(table, error);
    } else {
        bind_values(rows, &sql, (int64_t)(query->position - (table->has_rowid ? ROWID_BIAS : 0)));
        status = visit_rows(table, rows, query, now, error);
    }
    sqlite3_finalize(rows);
    buffer_release(&sql.text);
    return status;
}

static rn_status pull(struct slet *slet, struct query *query, struct error *error)
{
    struct table table = {0};
    rn_status status = table_open(&table, slet, error);
    if (status == RN_OK)
        status = table_read(&table, query, slet_time(slet), error);
    table_close(&table);
    return status == RN_OK ? RN_OK : RN_FAILED;
}

static rn_status open_source(struct slet *slet, struct error *error)
{
    struct state *state = slet->state;
    if (!slet->settings[STREAM].flag)
        return RN_OK;
    if (table_open(&state->table, slet, error) != RN_OK)
        return FAIL(error, RN_FAILED, "%s; if it is made later, write stream=\"false\"",
                    error->message);
    sqlite3_stmt *count = select_from(&state->table, "count(*)");
    bool is_counted = count && sqlite3_step(count) == SQLITE_ROW;
    if (is_counted)
        state->left = sqlite3_column_int64(count, 0);
    else
        failure(&state->table, error);
    sqlite3_finalize(count);
    sqlite3_busy_timeout(state->table.database, 0);
    return is_counted ? RN_OK : RN_FAILED;
}

static bool take_row(void *context, const struct event *item)
{
    struct slet *slet = context;
    struct state *state = slet->state;
    struct error reason;
    slet_count_in(slet, 1);
    if (event_check_size(item, &reason) == RN_OK)
        items_add(&state->items, item);
    else
        slet_reject(slet, 1, reason.message);
    return --state->left > 0 && !items_are_full(state->items);
}

static enum progress work(struct slet *slet)
{
    struct state *state = slet->state;
    if (state->left == 0)
        return SLET_ENDED;
    struct query query = {.visit = take_row, .context = slet, .position = state->position};
    struct error error;
    rn_status status = table_read(&state->table, &query, slet_time(slet), &error);
    state->position = query.position;
    slet_emit(slet, 0, &state->items);
    if (status == RN_TIMEOUT) {
        slet_wake_after(slet, RETRY_AFTER);
        return SLET_WAITING;
    }
    if (status != RN_OK)
        slet_fail(slet, "%s; %" PRId64 " rows were not read", error.message, state->left);
    return status == RN_OK && query.has_more ? SLET_BUSY : SLET_ENDED;
}

static void close_source(struct slet *slet)
{
    table_close(&((struct state *)slet->state)->table);
}

const struct slet_kind sqlite_source = {
    .descriptor = {"sqlite", "Gives each row of a table as a JSON object, and answers pulls.",
                   properties, .outputs = NAMES("out")},
    .state_size = sizeof(struct state),
    .open = open_source,
    .work = work,
    .pull = pull,
    .close = close_source,
};
