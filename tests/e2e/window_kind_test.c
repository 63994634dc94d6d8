#include "base/buffer.h"
#include "base/memory.h"
#include "tests/support/dice.h"
#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <sqlite3.h>

#define T0 "1700000040" /* A whole minute. */

/* Runs `lines` through a window. A field t holds each one's time. */
static struct outcome run_window(const char *attributes, const char *lines)
{
    scratch_write("in.jsonl", lines);
    const char *config = scratch_printf(
        "<runnel><mesh name='m'><alpha kind='file' path='in.jsonl' time-field='t' out='x'/>"
        "<pi kind='window' in='x' %s/><omega kind='stdout' in='y'/></mesh></runnel>",
        attributes);
    return runnel(ARGS("run", "--once", scratch_write("once.xml", config)));
}

static const char *at_seconds(const long *seconds, size_t count)
{
    const char *lines = "";
    for (size_t i = 0; i < count; i++)
        lines = scratch_printf("%s{\"t\":%ld}\n", lines, atol(T0) + seconds[i]);
    return lines;
}

#define AT(...) at_seconds((long[]){__VA_ARGS__}, sizeof((long[]){__VA_ARGS__}) / sizeof(long))
#define ROW(start, end, n)                                                                         \
    "{\"start\":\"2023-11-14T22:" start "Z\",\"end\":\"2023-11-14T22:" end "Z\",\"n\":" #n "}\n"

Test(window_kind, late_items_go_to_their_port_or_are_counted)
{
    struct outcome outcome = run_window("size='1m' lateness='10s' out='y'", AT(0, 1, 65, 2, 70, 3));
    cr_assert_str_eq(outcome.out, ROW("14:00", "15:00", 3) ROW("15:00", "16:00", 2));
    cr_assert(outcome.status == 1 && strstr(outcome.err, "rejected 1 item: late"), "%s",
              outcome.err);
    outcome = run_window("size='1m' lateness='10s' out='z late:y'", AT(0, 1, 65, 2, 70, 3));
    cr_assert_eq(outcome.status, 0, "%s", outcome.err);
    cr_assert_str_eq(outcome.out, AT(3));
}

Test(window_kind, one_time_far_ahead_harms_nothing_wherever_it_comes)
{
    const char *inputs[] = {AT(2000000000, 0, 1, 61), AT(0, 1, 2000000000, 2000000001, 61, ),
                            AT(0, 200000, 1, 61)};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        struct outcome outcome = run_window("size='1m' out='y'", inputs[i]);
        cr_assert_eq(outcome.status, 0, "%s", outcome.err);
        cr_assert(strstr(outcome.out, ROW("14:00", "15:00", 2) ROW("15:00", "16:00", 1)));
    }
}

Test(window_kind, an_idle_window_closes)
{
    struct node node =
        node_start("n", NULL,
                   "<mesh name='m'><alpha kind='subscribe' topic='in' time-field='t' out='x'/>"
                   "<pi kind='window' size='1m' idle='50ms' in='x' out='y'/>"
                   "<omega kind='file' path='out' in='y'/></mesh>");
    node_command(&node, ARGS("pub", "in", AT(0)));
    AWAIT(strcmp(scratch_read(scratch_path("out")), ROW("14:00", "15:00", 1)) == 0);
    node_stop(&node);
}

Test(window_kind, open_sessions_are_saved_and_restored_across_a_reload)
{
    struct node node = node_start(
        "n", NULL,
        "<mesh name='m'><alpha kind='subscribe' topic='in' time-field='t' out='x'/>"
        "<pi name='w' kind='window' gap='1m' lateness='1s' in='x' out='y' "
        "select='first(s) AS s, max(s) AS m, sum(v) AS v'/>"
        "<omega kind='file' path='seen' in='x'/><omega kind='file' path='out' in='y'/></mesh>");
    node_command(&node, ARGS("pub", "in", "{\"t\":" T0 ",\"s\":\"a\\n\",\"v\":1.5}"));
    AWAIT(count_lines(scratch_read(scratch_path("seen"))) == 1);
    char *config = (char *)scratch_read(node.config);
    strstr(config, "'1s'")[1] = '2';
    scratch_write(strrchr(node.config, '/') + 1, config);
    assert_contains(node_command(&node, ARGS("reload")).out, "replaced @m/w");
    node_command(&node, ARGS("pub", "in", "{\"t\":" T0 ",\"s\":\"b\",\"v\":2}"));
    node_stop(&node);
    assert_contains(scratch_read(scratch_path("out")), "\"s\":\"a\\n\",\"m\":\"b\",\"v\":3.5}");
}

Test(window_kind, settings_that_do_not_go_together_are_refused)
{
    const char *wrong[] = {
        "",          "size='1s' gap='1s'",      "size='1s' slide='2s'", "size='1h' slide='1s'",
        "count='0'", "count='2' lateness='1s'", "size='1s' select='t'"};
    for (size_t i = 0; i < COUNT_OF(wrong); i++)
        cr_assert_eq(run_window(scratch_printf("%s out='y'", wrong[i]), "").status, 2, "%s",
                     wrong[i]);
}

static int take_number(void *number, int count, char **values, char **names)
{
    (void)count, (void)names;
    *(long *)number = atol(values[0]);
    return 0;
}

static long ask(sqlite3 *database, const char *sql)
{
    long number = -1;
    cr_assert_eq(sqlite3_exec(database, sql, take_number, &number, NULL), SQLITE_OK, "%s",
                 sqlite3_errmsg(database));
    return number;
}

static const char *as_array(const char *lines)
{
    char *array = (char *)scratch_printf("[%s", lines);
    for (char *end = array; (end = strchr(end, '\n'));)
        *end = end[1] ? ',' : ']';
    return array;
}

Test(window_kind, every_form_agrees_with_sqlite_on_items_out_of_order)
{
    static const char *const forms[][3] = {
        /* Attributes; the items, each with a window w; and its bounds. */
        {"size='1m' lateness='30s'", "SELECT *, t / 60 * 60 w FROM e", "w, w + 60"},
        {"size='50s' slide='20s' lateness='30s'",
         "SELECT e.*, (t / 20 - value) * 20 w FROM e, json_each('[0,1,2]') WHERE w + 50 > t",
         "w, w + 50"},
        {"count='7'", "SELECT *, (row_number() OVER (PARTITION BY k ORDER BY i) - 1) / 7 w FROM e",
         "min(t), max(t)"},
        {"gap='8s' lateness='30s'",
         "SELECT *, sum(new) OVER (PARTITION BY k ORDER BY t) w FROM (SELECT *, "
         "t - lag(t, 1, 0) OVER (PARTITION BY k ORDER BY t) >= 8 new FROM e)",
         "min(t), max(t) + 8"},
    };
    struct dice dice = {5};
    struct buffer lines = {0};
    for (long i = 0; i < 1500; i++) {
        buffer_printf(&lines, "{\"t\":%ld,", atol(T0) + i - (long)dice_below(&dice, 30));
        buffer_printf(&lines, "\"k\":%d,", (int)dice_below(&dice, 4));
        buffer_printf(&lines, "\"v\":%d}\n", (int)dice_below(&dice, 100));
    }
    sqlite3 *database;
    sqlite3_open(":memory:", &database);
    ask(database, scratch_printf("CREATE TABLE e AS SELECT key i, value->>'t' t, value->>'k' k, "
                                 "value->>'v' v FROM json_each('%s')",
                                 as_array(buffer_string(&lines))));
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        struct outcome outcome =
            run_window(scratch_printf("%s by='k' out='y' select='count(*) AS n, "
                                      "sum(v) AS s, min(v) AS a, max(v) AS b, stddev(v) AS d'",
                                      forms[i][0]),
                       lines.data);
        cr_assert_eq(outcome.status, 0, "%s", outcome.err);
        const char *wanted =
            scratch_printf("SELECT %s, k, count(*), sum(v), min(v), max(v), "
                           "count(*) * sum(v * v) - sum(v) * sum(v) FROM (%s) GROUP BY k, w",
                           forms[i][2], forms[i][1]);
        const char *got = scratch_printf(
            "SELECT unixepoch(r->>'start'), unixepoch(r->>'end'), r->>'k', "
            "r->>'n', r->>'s', r->>'a', r->>'b', ifnull(round((r->>'d') * (r->>'d') * (r->>'n') * "
            "((r->>'n') - 1)), 0) FROM (SELECT value r FROM json_each('%s'))",
            as_array(outcome.out));
        cr_assert_eq(ask(database, scratch_printf("SELECT count(*) FROM (%s)", wanted)),
                     (long)count_lines(outcome.out), "%s", forms[i][0]);
        cr_assert_eq(
            ask(database, scratch_printf("SELECT count(*) FROM (%s EXCEPT %s)", wanted, got)), 0,
            "%s", forms[i][0]);
    }
    sqlite3_close(database);
    buffer_release(&lines);
}
