#include "base/clock.h"
#include "base/timestamp.h"
#include "filters/windows.h"
#include "tests/support/dice.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <sqlite3.h>

#define HOUR (3600 * SECOND)

static struct windows *open_windows(struct window_terms terms)
{
    struct windows *windows = NULL;
    struct error error;
    cr_assert_eq(windows_new(terms, &windows, &error), RN_OK, "%s", error.message);
    return windows;
}

static void add(struct windows *windows, int64_t time, const char *payload)
{
    struct error error;
    struct event event = {.time = time, .topic = bytes_of("a/b"), .payload = bytes_of(payload)};
    cr_assert_eq(windows_add(windows, &event, &error), RN_OK);
}

static const char *take(struct windows *windows, int64_t time)
{
    struct error error;
    struct event row;
    return windows_take(windows, time, &row, &error) == RN_OK
               ? scratch_printf("%.*s", BYTES_ARGS(row.payload))
               : NULL;
}

static void expect_rows(const char *by, const char *select, const char *const *payloads,
                        const char *const *rows)
{
    struct windows *windows =
        open_windows((struct window_terms){.size = HOUR, .by = by, .select = select});
    for (; *payloads; payloads++)
        add(windows, 0, *payloads);
    for (; *rows; rows++) {
        const char *row = take(windows, NEVER);
        cr_assert_not_null(row);
        cr_expect_str_eq(strstr(row, "01:00:00Z\",") + strlen("01:00:00Z\","), *rows, "%s", row);
    }
    cr_expect_null(take(windows, NEVER));
    windows_destroy(&windows);
}

Test(windows, aggregates_agree_with_sqlite_on_events_out_of_order)
{
    struct windows *windows = open_windows((struct window_terms){
        .size = 10 * SECOND,
        .by = "g",
        .select =
            "start + 0 AS s, count(*) AS n, count(v) AS c, sum(v) AS sum, avg(v) AS avg, min(v) AS "
            "min,"
            "max(v) - min(v) AS span, stddev(v) * stddev(v) AS var, first(v) AS f, last(v) AS l"});
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    sqlite3_exec(database, "CREATE TABLE e (t, s, g, v); CREATE TABLE got (j)", NULL, NULL, NULL);
    struct dice dice = {7};
    for (int i = 0; i < 1000; i++) {
        int time = (int)dice_below(&dice, 400) - 200, group = (int)dice_below(&dice, 8);
        const char *value = dice_one_in(&dice, 5)
                                ? "null"
                                : scratch_printf("%g", (double)dice_below(&dice, 4000) / 8 - 100);
        add(windows, time * SECOND, scratch_printf("{\"g\":%d,\"v\":%s}", group, value));
        sqlite3_exec(database,
                     scratch_printf("INSERT INTO e VALUES (%d, %d, %d, %s)", time,
                                    (time + 200) / 10 * 10 - 200, group, value),
                     NULL, NULL, NULL);
    }
    for (const char *row; (row = take(windows, NEVER));)
        sqlite3_exec(database, scratch_printf("INSERT INTO got VALUES ('%s')", row), NULL, NULL,
                     NULL);

    static const char query[] =
        "WITH want AS (SELECT row_number() OVER (ORDER BY s, g) AS place, s, g, count(*) n,"
        " count(v) c, sum(v) sum, avg(v) avg, min(v) min, max(v) - min(v) span,"
        " (sum(v * v) - sum(v) * avg(v)) / (count(v) - 1) var,"
        " (SELECT v FROM e i WHERE (i.s, i.g) = (e.s, e.g) AND v NOTNULL ORDER BY t, rowid) f,"
        " (SELECT v FROM e i WHERE (i.s, i.g) = (e.s, e.g) AND v NOTNULL"
        "  ORDER BY t DESC, rowid DESC) l FROM e GROUP BY s, g)"
        "SELECT count(*), (SELECT count(*) FROM got), sum((s, g, n, c, sum, min, span, f, l) IS"
        " (j->>'s', j->>'g', j->>'n', j->>'c', j->>'sum', j->>'min', j->>'span', j->>'f', j->>'l')"
        " AND coalesce(abs(avg - (j->>'avg')) < 1e-9, avg IS j->>'avg')"
        " AND coalesce(abs(var - (j->>'var')) < 1e-6, var IS j->>'var'))"
        "FROM want LEFT JOIN got ON got.rowid = place";
    sqlite3_stmt *check;
    cr_assert_eq(sqlite3_prepare_v2(database, query, -1, &check, NULL), SQLITE_OK, "%s",
                 sqlite3_errmsg(database));
    cr_assert_eq(sqlite3_step(check), SQLITE_ROW);
    cr_expect_gt(sqlite3_column_int(check, 0), 250);
    cr_expect_eq(sqlite3_column_int(check, 1), sqlite3_column_int(check, 0));
    cr_expect_eq(sqlite3_column_int(check, 2), sqlite3_column_int(check, 0));
    sqlite3_finalize(check);
    sqlite3_close(database);
    windows_destroy(&windows);
}

Test(windows, text_among_numbers_is_left_out)
{
    expect_rows(NULL,
                "min(payload()) AS a, max(payload()) AS b, avg(payload()) AS c, "
                "first(payload()) AS d, count(*) AS n",
                ARGS("unavailable", "9", "\"10\"", "off"),
                ARGS("\"a\":9,\"b\":10,\"c\":9.5,\"d\":\"unavailable\",\"n\":4}"));
}

Test(windows, groups_go_by_value_and_come_in_order)
{
    expect_rows("g", NULL,
                ARGS("{\"g\":10}", "{\"g\":9.0}", "{\"g\":9}", "{}", "{\"g\":\"\\u0061\"}",
                     "{\"g\":\"a\"}"),
                ARGS("\"g\":\"a\",\"n\":2}", "\"g\":9,\"n\":2}", "\"g\":10,\"n\":1}",
                     "\"g\":null,\"n\":1}"));
    expect_rows("topic(2) AS room", "room || topic(2) AS twice", ARGS("1"),
                ARGS("\"room\":\"b\",\"twice\":\"bb\"}"));
}

Test(windows, a_window_closes_only_when_it_has_ended)
{
    struct windows *windows = open_windows((struct window_terms){.size = HOUR});
    add(windows, HOUR, "1");
    add(windows, HOUR - 1, "1");
    cr_expect_null(take(windows, HOUR - 1));
    cr_expect_str_eq(
        take(windows, HOUR),
        "{\"start\":\"1970-01-01T00:00:00Z\",\"end\":\"1970-01-01T01:00:00Z\",\"n\":1}");
    cr_expect_null(take(windows, HOUR));
    add(windows, INT64_MAX, "1");
    add(windows, INT64_MIN, "1");
    for (int i = 0; i < 3; i++)
        cr_expect_not_null(take(windows, NEVER));
    windows_destroy(&windows);
}

Test(windows, windows_follow_the_clocks_of_the_zone)
{
    static const struct {
        const char *zone;
        int hours;
        const char *start, *end;
    } cases[] = {
        {"Europe/Zurich", 24, "2025-03-30T00:00:00+01:00", "2025-03-31T00:00:00+02:00"},
        {"Europe/Zurich", 24, "2025-10-26T00:00:00+02:00", "2025-10-27T00:00:00+01:00"},
        {"Europe/Zurich", 1, "2025-10-26T02:00:00+02:00", "2025-10-26T02:00:00+01:00"},
        {"Europe/Zurich", 1, "2025-10-26T02:00:00+01:00", "2025-10-26T03:00:00+01:00"},
        {"Europe/Zurich", 2, "2025-03-30T03:00:00+02:00", "2025-03-30T04:00:00+02:00"},
        {"Europe/Zurich", 3, "2025-10-26T00:00:00+02:00", "2025-10-26T03:00:00+01:00"},
        {"America/Havana", 24, "2023-11-05T00:00:00-04:00", "2023-11-06T00:00:00-05:00"},
        {"America/Havana", 24, "2023-03-12T01:00:00-04:00", "2023-03-13T00:00:00-04:00"},
        {"Asia/Kathmandu", 1, "2025-01-01T07:00:00+05:45", "2025-01-01T08:00:00+05:45"},
    };
    for (size_t i = 0; i < 2 * COUNT_OF(cases); i++) {
        struct zone *zone;
        struct error error;
        int64_t time;
        const char *start = cases[i / 2].start, *end = cases[i / 2].end;
        cr_assert_eq(zone_load(bytes_of(cases[i / 2].zone), &zone, &error), RN_OK);
        cr_assert_eq(timestamp_parse(bytes_of(i % 2 ? end : start), NULL, 0, &time, &error), RN_OK);
        struct windows *windows =
            open_windows((struct window_terms){.size = cases[i / 2].hours * HOUR, .zone = zone});
        add(windows, time - (int64_t)(i % 2), "1");
        const char *row = take(windows, NEVER);
        cr_expect_str_eq(row,
                         scratch_printf("{\"start\":\"%s\",\"end\":\"%s\",\"n\":1}", start, end),
                         "%s", row);
        windows_destroy(&windows);
        zone_destroy(&zone);
    }
}

Test(windows, a_list_without_one_answer_is_refused)
{
    static const char *const cases[][3] = {
        {NULL, "avg(t) + t", "many values"},     {NULL, "*", "many values"},
        {"topic(1)", "topic(2)", "many values"}, {NULL, "avg(max(t))", "inside another"},
        {"count(*)", NULL, "by list"},           {"end", NULL, "another name"},
        {NULL, "sum(*)", "select list"},         {NULL, "stdev(t)", "did you mean stddev()"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct windows *windows;
        struct error error;
        cr_assert_eq(
            windows_new(
                (struct window_terms){.size = HOUR, .by = cases[i][0], .select = cases[i][1]},
                &windows, &error),
            RN_INVALID);
        cr_expect_not_null(strstr(error.message, cases[i][2]), "%s", error.message);
    }
}

Test(windows, memory_has_a_limit)
{
    struct windows *windows = open_windows((struct window_terms){.size = 1, .by = "payload()"});
    char *text = memset(memory_zeroed(3 * MIB), 'x', 3 * MIB);
    struct event event = {.payload = {text, 3 * MIB}};
    struct error error;
    while (event.time < 100 && windows_add(windows, &event, &error) == RN_OK)
        event.time++;
    cr_expect_eq(event.time, 86); /* The 86th passes the limit, and is the last to be taken. */
    cr_expect_not_null(strstr(error.message, "256 MiB"));
    free(text);
    windows_destroy(&windows);
}
