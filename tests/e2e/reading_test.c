#include "base/buffer.h"
#include "base/clock.h"
#include "tests/support/node.h"

#include <criterion/criterion.h>
#include <poll.h>
#include <signal.h>

static struct node start_recording(void)
{
    return node_start("a", "<record topic=\"#\"/>", NULL);
}

static void expect_end(struct outcome outcome, int status, const char *out, const char *err)
{
    cr_expect_eq(outcome.status, status, "status %d: %s", outcome.status, outcome.err);
    cr_expect_str_eq(outcome.out, out, "%.2000s", outcome.out);
    cr_expect_not_null(strstr(outcome.err, err), "no \"%s\" in: %s", err, outcome.err);
}

static void publish_at(rn_client *client, const char *topic, int64_t milliseconds, const char *text)
{
    int64_t time = milliseconds * MILLISECOND;
    cr_assert_eq(rn_publish_with(client, topic, text, strlen(text),
                                 RN_ENVELOPE(.flags = RN_DURABLE, .time = &time)),
                 RN_OK);
}

/* Event N has the payload N, and is of second N. */
static void publish_range(const struct node *node, int first, int last)
{
    rn_client *client = node_client(node);
    for (int i = first; i <= last; i++)
        publish_at(client, "t", i * 1000, scratch_printf("%d", i));
    cr_assert_eq(rn_flush(client), RN_OK);
    rn_client_destroy(&client);
}

static const char *range(int first, int last)
{
    struct buffer lines = {0};
    for (int i = first; i <= last; i++)
        buffer_printf(&lines, "%d\n", i);
    const char *text = scratch_printf("%s", buffer_string(&lines));
    buffer_release(&lines);
    return text;
}

static struct node start_with_readings(void)
{
    struct node node = start_recording();
    rn_client *client = node_client(&node);
    publish_at(client, "s/hall", 300, "{\"v\":-3}");
    publish_at(client, "s/attic", 100, "{\"v\":1}");
    publish_at(client, "s/hall", 100, "{\"v\":2,\"note\":\"a,\\\"b\\\"\"}");
    publish_at(client, "s/hall", 0, "{\"v\":5}");
    cr_assert_eq(rn_flush(client), RN_OK);
    rn_client_destroy(&client);
    return node;
}

Test(reading, from_takes_the_start_a_seq_or_a_time)
{
    struct node node = start_recording();
    publish_range(&node, 1, 9);
    static const char *const cases[][2] = {
        {"start", "1\n"}, {"4", "4\n"}, {"1970-01-01 00:00:07", "7\n"}};
    for (size_t i = 0; i < 3; i++)
        expect_end(node_command(&node, ARGS("sub", "t", "--from", cases[i][0], "--count", "1")), 0,
                   cases[i][1], "subscribed");
    node_stop(&node);
}

Test(reading, from_crosses_into_a_busy_stream_without_gap_or_duplicate)
{
    struct node node = start_recording();
    publish_range(&node, 1, 20000);
    rn_client *client = node_client(&node);
    struct process sub = node_command_start(&node, ARGS("sub", "t", "--from", "start"));
    int last = 20000;
    for (int after = 0; after < 40; after += strstr(process_err(&sub), "subscribed") != NULL) {
        cr_assert_lt(last, 2000000);
        for (int i = 0; i < 200; i++)
            publish_text(client, "t", scratch_printf("%d", ++last));
        cr_assert_eq(rn_flush(client), RN_OK);
    }
    process_await_out(&sub, scratch_printf("\n%d\n", last));
    struct outcome outcome = process_stop(&sub, SIGINT);
    expect_end(outcome, 0, range(1, last), "subscribed");
    cr_expect_null(strstr(outcome.err, "gap"));
    rn_client_destroy(&client);
    node_stop(&node);
}

Test(reading, a_name_goes_on_exactly_however_the_last_run_ended)
{
    struct node node = start_recording();
    publish_range(&node, 1, 10);
    const char *const *three = ARGS("sub", "t", "--name", "n", "--from", "start", "--count", "3");
    expect_end(node_command(&node, three), 0, range(1, 3), "");
    expect_end(node_command(&node, three), 0, range(4, 6), "");

    struct process sub = node_sub(&node, ARGS("t", "--name", "n"));
    process_await_out(&sub, "10\n");
    expect_end(process_stop(&sub, SIGTERM), 0, range(7, 10), "");
    expect_end(node_command(&node, ARGS("sub", "t", "--name", "n", "--timeout", "50ms")), 0, "",
               "");

    process_stop(&node.process, SIGKILL);
    node_launch(&node);
    publish_range(&node, 11, 13);
    expect_end(node_command(&node, three), 0, range(11, 13), "");
    node_stop(&node);
}

Test(reading, a_name_loses_nothing_when_either_side_is_killed)
{
    struct node node = start_recording();
    struct process sub = node_sub(&node, ARGS("t", "--name", "n"));
    publish_range(&node, 1, 100);
    process_await_out(&sub, "\n100\n");
    process_stop(&node.process, SIGKILL);
    process_await_err(&sub, "lost the broker");
    node_launch(&node);
    publish_range(&node, 101, 200);
    process_await_out(&sub, "\n200\n");
    expect_end(process_stop(&sub, SIGKILL), 128 + SIGKILL, range(1, 200), "the broker is back");

    publish_range(&node, 201, 300);
    sub = node_sub(&node, ARGS("t", "--name", "n"));
    process_await_out(&sub, "\n300\n");
    struct outcome outcome = process_stop(&sub, SIGINT);
    int first = (int)strtol(outcome.out, NULL, 10);
    cr_expect_leq(first, 201);
    expect_end(outcome, 0, range(first, 300), "");
    node_stop(&node);
}

Test(reading, a_cursor_does_not_pass_what_could_not_be_written)
{
    struct node node = start_recording();
    publish_range(&node, 1, 3);
    struct process full = process_start(
        ARGS("/bin/sh", "-c", "exec \"$0\" sub t --broker \"$1\" --name n --from start >/dev/full",
             built("runnel"), node.endpoint),
        NULL);
    expect_end(process_wait(&full), 1, "", "cannot write");
    expect_end(node_command(&node, ARGS("sub", "t", "--name", "n", "--count", "3")), 0, range(1, 3),
               "");
    node_stop(&node);
}

Test(reading, a_cursor_that_cannot_be_saved_is_a_failure)
{
    struct node node = start_recording();
    struct process sub = node_sub(&node, ARGS("t", "--name", "n"));
    process_stop(&node.process, SIGKILL);
    expect_end(process_stop(&sub, SIGTERM), 1, "", "the cursor may not be saved");
}

Test(reading, speed_waits_and_writes_each_event_at_its_time)
{
    struct node node = start_recording();
    rn_client *client = node_client(&node);
    publish_at(client, "t", 0, "1");
    publish_at(client, "t", 400, "2");
    publish_at(client, "t", 86400000, "3");
    rn_client_destroy(&client);
    for (int sorted = 0; sorted < 2; sorted++) {
        int64_t start = clock_steady();
        struct process replay = node_command_start(
            &node, ARGS("replay", "t", "--speed", "2", "--order", sorted ? "time" : "archive"));
        process_await_out(&replay, "2\n");
        cr_expect_geq(clock_steady() - start, 200 * MILLISECOND);
        expect_end(process_stop(&replay, SIGINT), 1, "1\n2\n", "interrupted");
    }
    node_stop(&node);
}

Test(reading, a_paced_replay_larger_than_the_window_is_whole)
{
    struct node node = start_recording();
    const char *lines = numbered_lines("lines", 6000, 1000);
    expect_end(node_command(&node, ARGS("pub", "t", "--durable", "--file", lines)), 0, "", "");
    expect_end(node_command(&node, ARGS("replay", "t", "--speed", "1")), 0, scratch_read(lines),
               "");
    node_stop(&node);
}

Test(reading, the_descriptor_wakes_for_a_paced_event)
{
    struct node node = start_recording();
    publish_range(&node, 1, 4);
    rn_client *client = node_client(&node);
    struct pollfd watched = {.fd = rn_descriptor(client), .events = POLLIN};
    cr_expect_eq(rn_subscribe(client, "t", RN_OPTIONS("speed", "2"), NULL), RN_INVALID);
    cr_expect_eq(rn_subscribe(client, "t", RN_OPTIONS("jitter", "1s", "group", "g"), NULL),
                 RN_INVALID);
    int64_t start = clock_steady(), count = 0;
    cr_assert_eq(rn_replay(client, "t", RN_OPTIONS("speed", "20"), NULL), RN_OK);
    for (rn_status status = RN_TIMEOUT; status != RN_END;) {
        cr_assert(status == RN_TIMEOUT && poll(&watched, 1, 20000) == 1);
        for (const rn_event *event; (status = rn_next(client, 0, &event)) == RN_OK; count++) {
            cr_expect_eq(rn_event_seq(event), (uint64_t)count + 1);
            cr_expect_geq(clock_steady() - start, count * 50 * MILLISECOND);
        }
    }
    cr_expect_eq(count, 4);
    rn_client_destroy(&client);
    node_stop(&node);
}

Test(reading, jitter_reorders_and_held_time_is_not_idle)
{
    struct node node = start_with_readings();
    int64_t start = clock_steady();
    expect_end(node_command(&node, ARGS("sub", "s/#", "--from", "start", "--jitter", "1200ms",
                                        "--count", "4", "--timeout", "800ms", "--select", "v")),
               0, "{\"v\":5}\n{\"v\":1}\n{\"v\":2}\n{\"v\":-3}\n", "");
    cr_expect_geq(clock_steady() - start, 1200 * MILLISECOND);
    node_stop(&node);
}

Test(reading, a_gap_keeps_its_place_among_held_events)
{
    struct node node = node_start("a", NULL, NULL);
    rn_client *client = node_client(&node);
    cr_assert_eq(rn_subscribe(client, "t", RN_OPTIONS("jitter", "1s"), NULL), RN_OK);
    publish_text(client, "t", "before");
    cr_assert_eq(rn_flush(client), RN_OK);
    AWAIT(node_figure(&node, "events.delivered") >= 1);
    node_stop(&node);
    node_launch(&node);
    cr_assert_eq(rn_publish_with(client, "t", "after", 5, RN_ENVELOPE(.time = &(int64_t){0})),
                 RN_OK);
    cr_assert_eq(rn_flush(client), RN_OK);

    const rn_event *notice;
    cr_expect_str_eq(next_payload(client), "before");
    cr_expect_eq(rn_next(client, 20000, &notice), RN_GAP);
    cr_expect_str_eq(next_payload(client), "after");
    rn_client_destroy(&client);
    node_stop(&node);
}

Test(reading, order_time_is_stable_and_comes_before_the_limit)
{
    struct node node = start_with_readings();
    expect_end(node_command(&node, ARGS("replay", "s/#", "--order", "time", "--limit", "3",
                                        "--select", "v", "--format", "csv", "-v")),
               0,
               "time,topic,seq,v\n1970-01-01T00:00:00Z,s/hall,4,5\n"
               "1970-01-01T00:00:00.100Z,s/attic,2,1\n1970-01-01T00:00:00.100Z,s/hall,3,2\n",
               "");
    node_stop(&node);
}

Test(reading, csv_has_every_field_and_is_read_back)
{
    struct node node = start_with_readings();
    struct outcome table = node_command(&node, ARGS("replay", "s/#", "--format", "csv"));
    expect_end(node_command(&node, ARGS("pub", "copy/{{topic}}", "--durable", "--time-field",
                                        "time", "--file", scratch_write("t.csv", table.out))),
               0, "", "published 4");
    expect_end(node_command(&node, ARGS("replay", "copy/#", "--where", "seq = 3", "--select",
                                        "v, note", "-v")),
               0, "1970-01-01T00:00:00.100Z copy/s/hall {\"v\":2,\"note\":\"a,\\\"b\\\"\"}\n", "");
    expect_end(node_command(&node, ARGS("replay", "s/#", "--where", "v > 9", "--select",
                                        "v, time() AS time", "--format", "csv")),
               0, "v,time\n", "");
    expect_end(node_command(
                   &node, ARGS("sub", "s/#", "--from", "start", "--count", "1", "--format", "csv")),
               0, "time,topic,seq,v,other\n1970-01-01T00:00:00.300Z,s/hall,1,-3,\n", "");
    node_stop(&node);
}

Test(reading, windows_are_the_same_in_either_order)
{
    struct node node = start_with_readings();
    static const char *const ways[] = {"--order=archive", "--order=time", "--speed=100"};
    for (size_t i = 0; i < 3; i++)
        expect_end(node_command(&node, ARGS("replay", "s/#", "--window", "200ms", "--by",
                                            "topic(2) AS room", "--select",
                                            "round(avg(v), 1) AS mean, last(v) AS v", "--format",
                                            "csv", ways[i])),
                   0,
                   "start,end,room,mean,v\n"
                   "1970-01-01T00:00:00Z,1970-01-01T00:00:00.200Z,attic,1,1\n"
                   "1970-01-01T00:00:00Z,1970-01-01T00:00:00.200Z,hall,3.5,2\n"
                   "1970-01-01T00:00:00.200Z,1970-01-01T00:00:00.400Z,hall,-3,-3\n",
                   "");
    expect_end(node_command(&node, ARGS("replay", "s/#", "--window", "1d", "--where", "v > 0",
                                        "--limit", "1", "--json")),
               0,
               "{\"topic\":\"s/#\",\"time\":\"1970-01-01T00:00:00Z\",\"payload\":{\"start\":"
               "\"1970-01-01T00:00:00Z\",\"end\":\"1970-01-02T00:00:00Z\",\"n\":3}}\n",
               "");
    node_stop(&node);
}

Test(reading, mistakes_are_refused_before_connecting)
{
    static const char *const cases[][4] = {
        {"sub", "--name=n", "--slow=oldest", "cannot go with --slow"},
        {"sub", "--name=n", "--jitter=1s", "cannot go with --jitter"},
        {"sub", "--from=begin", "-v", "is not start, a seq"},
        {"replay", "--speed=0", "-v", "is not a speed"},
        {"replay", "--order=seq", "-v", "archive or time"},
        {"replay", "--format=csv", "--json", "a format too"},
        {"replay", "--by=room", "-v", "--window 1h"},
        {"replay", "--select=avg(t)", "-v", "--window"},
        {"replay", "--window=0", "-v", "cannot be empty"},
    };
    const char *nobody = free_endpoint();
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        expect_end(runnel(ARGS(cases[i][0], "t", "--broker", nobody, cases[i][1], cases[i][2])), 2,
                   "", cases[i][3]);
}
