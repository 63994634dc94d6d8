#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <signal.h>

static double number(const json_t *report, const char *name)
{
    cr_assert(json_is_number(json_object_get(report, name)), "no number \"%s\"", name);
    return json_number_value(json_object_get(report, name));
}

Test(bench, reports_as_json_the_events_that_the_broker_carried)
{
    struct node node = node_start("home", "<record topic=\"bench/#\"/>", NULL);
    struct outcome bench =
        node_command(&node, ARGS("bench", "--json", "--size", "1KiB", "--duration", "5ms"));
    cr_assert_eq(bench.status, 0, "%s", bench.err);
    json_t *report = json_loads(bench.out, 0, NULL);
    cr_assert_not_null(report, "%s", bench.out);

    double events = number(report, "events"), trips = number(report, "round_trips");
    double rate = events / number(report, "seconds");
    cr_assert_eq(number(report, "size"), 1024);
    cr_assert(events > 0 && trips > 0);
    cr_assert_float_eq(number(report, "events_per_second"), rate, 1 + rate / 1000);
    cr_assert_gt(number(report, "round_trip_p50_us"), 0);
    cr_assert_geq(number(report, "round_trip_p99_us"), number(report, "round_trip_p50_us"));
    json_decref(report);

    /* The archive is the witness. It also holds the empty event that marks the end. */
    const char *recorded = node_command(&node, ARGS("replay", "bench/#")).out;
    cr_assert_eq(count_lines(recorded), (size_t)(events + trips) + 1);
    cr_assert_eq(strlen(recorded), (size_t)(events + trips) * 1025 + 1);
    node_stop(&node);
}

Test(bench, prints_two_lines_at_the_least_and_the_greatest_size)
{
    struct node node = node_start("home", NULL, NULL);
    for (const char *const *size = ARGS("1", "4MiB"); *size; size++) {
        struct outcome bench =
            node_command(&node, ARGS("bench", "--size", *size, "--duration", "1ms"));
        cr_assert_eq(bench.status, 0, "%s", bench.err);
        cr_assert_eq(count_lines(bench.out), 2);
        cr_assert(strstr(bench.out, "none lost") && strstr(bench.out, "p99"), "%s", bench.out);
    }
    node_stop(&node);
}

Test(bench, refuses_settings_past_its_limits)
{
    static const char *const cases[][3] = {
        {"--size", "0", "from 1 to 4MiB"},
        {"--size", "4194305", "from 1 to 4MiB"},
        {"--size", "big", "--size"},
        {"--duration", "0s", "from 1ms to 1h"},
        {"--duration", "2h", "from 1ms to 1h"},
    };
    const char *nobody = free_endpoint();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        struct outcome bench = runnel(ARGS("bench", "--broker", nobody, cases[i][0], cases[i][1]));
        cr_assert_eq(bench.status, 2);
        cr_assert(strstr(bench.err, cases[i][2]), "%s", bench.err);
    }
}

Test(bench, gives_no_figures_when_the_broker_dies)
{
    struct node node = node_start("home", NULL, NULL);
    struct process witness = node_sub(&node, ARGS("bench/#", "--count", "1"));
    struct process running = node_command_start(&node, ARGS("bench", "--duration", "1m"));
    cr_assert_eq(process_wait(&witness).status, 0);
    process_stop(&node.process, SIGKILL);

    struct outcome bench = process_wait(&running);
    cr_assert_eq(bench.status, 1);
    cr_assert_str_empty(bench.out);
    cr_assert(strstr(bench.err, "broker"), "%s", bench.err);
}
