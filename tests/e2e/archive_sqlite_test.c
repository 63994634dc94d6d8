/* The extension, in the real sqlite3 shell, on an archive that a writer has open. */
#include "base/clock.h"
#include "tests/support/archives.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>

static struct archive *archive;

static void fill(void)
{
    static const struct record_rule rules[] = {{"#", 0, 0, 1}, {"$SYS/#", 0, 0, 1}};
    archive = open_archive("data", rules, 2);
    append_numbered(archive, "a/x", 1000, 0);
    append_numbered(archive, "a/y", 1000, 0);

    struct batch_writer writer = {0};
    struct error error;
    write_event(&writer, 1, 1, "$SYS/load", -1, "{\"load\":1.5}", 0);
    write_event(&writer, 1, 2, "b", 1500 * MILLISECOND, "\xff", 0);
    cr_assert_eq(append_written(archive, &writer, 0, NULL, &error), RN_OK);
}

static void close_it(void)
{
    archive_close(&archive);
}

TestSuite(archive_sqlite, .init = fill, .fini = close_it);

/* All that the shell prints, on either stream. */
static const char *shell(const char *sql)
{
    scratch_write("in",
                  scratch_printf(".load '%s/runnel-sqlite'\n%s;\n", getenv("RUNNEL_BUILD"), sql));
    cr_assert_neq(system(scratch_printf("cd '%s' && sqlite3 -batch -init /dev/null -readonly "
                                        "data/archive.sqlite <in >out 2>&1",
                                        scratch_path(""))),
                  -1);
    return scratch_read(scratch_path("out"));
}

Test(archive_sqlite, events_are_rows)
{
    cr_assert_str_eq(shell("SELECT count(*), max(seq) FROM events"), "2002|2002\n");
    cr_assert_str_eq(shell("SELECT * FROM events('$SYS/#')"),
                     "2001|1969-12-31 23:59:59.999999999|$SYS/load|{\"load\":1.5}\n");
    cr_assert_str_eq(shell("SELECT payload ->> 'load' FROM events WHERE seq = 2001"), "1.5\n");
    cr_assert_str_eq(shell("SELECT quote(payload), time_ns, counter FROM events WHERE topic = 'b'"),
                     "X'FF'|1500000000|2\n");
}

Test(archive_sqlite, conditions_give_what_they_give_on_a_plain_table)
{
    static const char *const conditions[] = {
        "seq > 995 AND seq <= 1005",
        "seq IN (7, 1500, 3)",
        "seq < 2.5",
        "seq > -4 AND seq < '9'",
        "topic = 'a/y'",
        "topic = 'A/Y' COLLATE NOCASE",
        "topic IN ('b', 'a/x', 'a/#')",
        "time = '1970-01-01 00:00:09'",
        "time > '1970-01-01 00:00:01' AND time <= '1970-01-01 00:10'",
        "time < '1970'",
        "time_ns BETWEEN -1 AND 1500000000",
        "seq = 1 OR topic = 'b'",
    };
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        cr_assert_str_eq(
            shell(scratch_printf(
                "CREATE TEMP TABLE plain AS SELECT seq, time, topic, time_ns FROM events;"
                "SELECT (SELECT group_concat(seq) FROM (SELECT seq FROM events WHERE %s ORDER BY "
                "1))"
                " = (SELECT group_concat(seq) FROM (SELECT seq FROM plain WHERE %s ORDER BY 1))",
                conditions[i], conditions[i])),
            "1\n", "%s", conditions[i]);
}

Test(archive_sqlite, conditions_keep_it_out_of_unrelated_blocks)
{
    archive_close(&archive);
    archive_sql("data", "UPDATE blocks SET checksum = 0 WHERE first_seq = 1");
    cr_assert(strstr(shell("SELECT count(*) FROM events"), "gap: up to"));
    cr_assert_str_eq(shell("SELECT count(*) FROM events WHERE topic = 'a/y';"
                           "SELECT count(*) FROM events('+/y');"
                           "SELECT count(*) FROM events WHERE seq > 1002;"
                           "SELECT count(*) FROM events WHERE time >= '1970-01-01 00:16:41'"),
                     "1000\n1000\n1000\n1000\n");
}

Test(archive_sqlite, mistakes_are_explained)
{
    cr_assert(strstr(shell("SELECT * FROM events('a/#/b')"), "# must come last"));
    cr_assert(strstr(shell("DELETE FROM events"), "may not be modified"));
}
